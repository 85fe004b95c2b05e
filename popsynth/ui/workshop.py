"""The workshop mode, in which each browser owns a workspace that no other can see."""

import hashlib
import os

import streamlit as st

from popsynth.workspace import LOCAL_OWNER, is_id, new_id

VARIABLE = "POPSYNTH_WORKSHOP"
_COOKIE = "popsynth_owner"
_DAYS_KEPT = 30


def is_open() -> bool:
    return os.environ.get(VARIABLE) == "1"


def owner() -> str:
    """A digest of the browser's secret, so that a folder's name lets nobody in."""
    if not is_open():
        return LOCAL_OWNER
    return f"guest-{hashlib.sha256(_secret().encode()).hexdigest()[:24]}"


def welcome_guest() -> None:
    """Have the browser keep its secret, so that a reload or another tab finds the same studies."""
    if not is_open():
        return
    st.caption("Workshop: your studies are kept on the host's computer, for this browser only.")
    cookie = f"{_COOKIE}={_secret()}; path=/; max-age={_DAYS_KEPT * 86400}; samesite=strict"
    st.html(f"<script>document.cookie = '{cookie}'</script>", unsafe_allow_javascript=True)


def _secret() -> str:
    if _COOKIE not in st.session_state:
        sent = st.context.cookies.get(_COOKIE, "")
        st.session_state[_COOKIE] = sent if is_id(sent) else new_id()
    return str(st.session_state[_COOKIE])

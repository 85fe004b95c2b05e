"""The workshop mode, in which each browser owns a workspace that no other can see."""

import hashlib
import os
import re

import streamlit as st

from popsynth.dashboard.workspace import LOCAL_OWNER, is_id, new_id
from popsynth.errors import InputError, Problem

_VARIABLE = "POPSYNTH_WORKSHOP"
COOKIE = "popsynth_owner"
_DAYS_KEPT = 30
_ROOMIER = 10
_UPLOAD_MEGABYTES = 200


def open_at(address: str) -> list[str]:
    """Turn the mode on, and return the server's options for answering at this address alone."""
    # Digits that are all zeros mean every network that the computer is on.
    if not re.fullmatch(r"[\w.-]+", address) or not address.strip("0."):
        cause = f'--workshop "{address}" is not an address that guests can type.'
        raise InputError(Problem(cause, "Give this computer's own, such as 192.168.1.20."))
    os.environ[_VARIABLE] = "1"
    keys = "server.address", "server.allowedHosts", "browser.serverAddress"
    return [*(f"--{key}={address}" for key in keys), f"--server.maxUploadSize={_UPLOAD_MEGABYTES}"]


def is_open() -> bool:
    return os.environ.get(_VARIABLE) == "1"


def for_everyone(entries: int) -> int:
    """The size of a cache, so that guests do not push out each other's runs."""
    return entries * _ROOMIER if is_open() else entries


def owner() -> str:
    return guest(_secret()) if is_open() else LOCAL_OWNER


def guest(secret: str) -> str:
    """A digest of the browser's secret, so that a folder's name lets nobody in."""
    return f"guest-{hashlib.sha256(secret.encode()).hexdigest()[:24]}"


def welcome_guest() -> None:
    """Have the browser keep its secret, so that a reload or another tab finds the same studies."""
    if not is_open():
        return
    st.caption("Workshop: your studies are kept on the host's computer, for this browser only.")
    cookie = f"{COOKIE}={_secret()}; path=/; max-age={_DAYS_KEPT * 86400}; samesite=strict"
    st.html(f"<script>document.cookie = '{cookie}'</script>", unsafe_allow_javascript=True)


def _secret() -> str:
    if COOKIE not in st.session_state:
        sent = st.context.cookies.get(COOKIE, "")
        st.session_state[COOKIE] = sent if is_id(sent) else new_id()
    return str(st.session_state[COOKIE])

"""The workshop mode, in which each browser that has the link owns a workspace of its own."""

import hashlib
import os
import re
import secrets

import segno
import streamlit as st

from popsynth.dashboard.workspace import LOCAL_OWNER, is_id, new_id
from popsynth.errors import InputError, Problem

_VARIABLE = "POPSYNTH_WORKSHOP_KEY"
_KEY_COOKIE = "popsynth_key"
_KEY_BYTES = 8  # Too many to guess, and few enough to type from a projector.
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
    os.environ[_VARIABLE] = secrets.token_hex(_KEY_BYTES)
    keys = "server.address", "server.allowedHosts", "browser.serverAddress"
    return [*(f"--{key}={address}" for key in keys), f"--server.maxUploadSize={_UPLOAD_MEGABYTES}"]


def is_open() -> bool:
    return bool(os.environ.get(_VARIABLE))


def link() -> str:
    """The only way in. Its key is new each time that the workshop is opened."""
    address, port = st.get_option("server.address"), st.get_option("server.port")
    return f"http://{address}:{port}/?key={os.environ[_VARIABLE]}"


def for_everyone(entries: int) -> int:
    """The size of a cache, so that guests do not push out each other's runs."""
    return entries * _ROOMIER if is_open() else entries


def owner() -> str:
    """Whose workspace this tab uses. Every page asks first, so a tab without the key ends here."""
    if not is_open():
        return LOCAL_OWNER
    if not _has_key():
        text = "This workshop needs its link. Scan the host's QR code, or ask for the whole link."
        st.info(text, icon=":material/lock:")
        st.stop()
    return guest(_secret())


def guest(secret: str) -> str:
    """A digest of the browser's secret, so that a folder's name lets nobody in."""
    return f"guest-{hashlib.sha256(secret.encode()).hexdigest()[:24]}"


def welcome_guest() -> None:
    """Offer the link, and have the browser keep its key and secret for a reload or another tab."""
    if not is_open():
        return
    st.caption("Workshop: your studies are kept on the host's computer, for this browser only.")
    if st.button("Invite", icon=":material/qr_code_2:", width="stretch"):
        _invitation()
    kept = {COOKIE: _secret(), _KEY_COOKIE: os.environ[_VARIABLE]}
    terms = f"path=/; max-age={_DAYS_KEPT * 86400}; samesite=strict"
    script = "".join(f"document.cookie = '{name}={text}; {terms}';" for name, text in kept.items())
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


@st.dialog("Join the workshop")
def _invitation() -> None:
    # Scanners need a light border, on the dark theme too.
    st.image(segno.make_qr(link()).svg_data_uri(scale=12, light="white"), width="stretch")
    st.code(link(), language=None, wrap_lines=True)


def _has_key() -> bool:
    """Remembered for the tab: its address loses the key, and its cookies are read only once."""
    if _KEY_COOKIE not in st.session_state:
        key = os.environ[_VARIABLE].encode()
        offered = st.query_params.get("key", ""), st.context.cookies.get(_KEY_COOKIE, "")
        if not any(secrets.compare_digest(each.encode(errors="replace"), key) for each in offered):
            return False
        st.session_state[_KEY_COOKIE] = True
    return True


def _secret() -> str:
    if COOKIE not in st.session_state:
        sent = st.context.cookies.get(COOKIE, "")
        st.session_state[COOKIE] = sent if is_id(sent) else new_id()
    return str(st.session_state[COOKIE])

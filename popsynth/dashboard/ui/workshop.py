"""The workshop mode, in which each browser that has the link owns a workspace of its own."""

import hashlib
import os
import re
import secrets

import segno
import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from popsynth.dashboard.workspace import LOCAL_OWNER, is_id, new_id
from popsynth.errors import InputError, Problem

_VARIABLE = "POPSYNTH_WORKSHOP_KEY"
_KEY_COOKIE = "popsynth_key"
_KEY_BYTES = 8  # Too many to guess, and few enough to type from a projector.
COOKIE = "popsynth_owner"
_COOKIE_TERMS = f"path=/; max-age={30 * 86400}; samesite=lax"
_ROOMIER = 10
_UPLOAD_MEGABYTES = 200
_REFUSAL = """<!doctype html><title>popsynth</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<p style="font: 1.1rem system-ui, sans-serif; max-width: 30rem; margin: 4rem auto; padding: 1rem">
This workshop needs its link. Scan the host's QR code, or ask for the whole link.</p>"""


def open_at(address: str) -> dict[str, object]:
    """Turn the mode on, and return the server's options for answering at this address alone."""
    # Digits that are all zeros mean every network that the computer is on.
    if not re.fullmatch(r"[\w.-]+", address) or not address.strip("0."):
        cause = f'--workshop "{address}" is not an address that guests can type.'
        raise InputError(Problem(cause, "Give this computer's own, such as 192.168.1.20."))
    os.environ[_VARIABLE] = secrets.token_hex(_KEY_BYTES)
    return {
        "server.address": address,
        "server.allowedHosts": [address],
        "browser.serverAddress": address,
        "server.maxUploadSize": _UPLOAD_MEGABYTES,
    }


def gate(app: ASGIApp) -> ASGIApp:
    """Refuse every request without the key: pages, uploads and downloads alike.

    The link's key is answered with a cookie, which the browser's later requests carry.
    """
    key = os.environ[_VARIABLE]

    async def gated(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{_KEY_COOKIE}={key}; httponly; {_COOKIE_TERMS}"
                MutableHeaders(scope=message).append("set-cookie", cookie)
            await send(message)

        def is_key(offered: str) -> bool:
            return secrets.compare_digest(offered.encode(errors="replace"), key.encode())

        if scope["type"] == "lifespan" or is_key(
            HTTPConnection(scope).cookies.get(_KEY_COOKIE, "")
        ):
            await app(scope, receive, send)
        elif is_key(HTTPConnection(scope).query_params.get("key", "")):
            await app(scope, receive, with_cookie)
        else:
            refusal = HTMLResponse(_REFUSAL, 403) if scope["type"] == "http" else WebSocketClose()
            await refusal(scope, receive, send)

    return gated


def is_open() -> bool:
    return bool(os.environ.get(_VARIABLE))


def link() -> str:
    """Return the guests' link. Its key is new each time that the workshop is opened."""
    address, port = st.get_option("server.address"), st.get_option("server.port")
    return f"http://{address}:{port}/?key={os.environ[_VARIABLE]}"


def for_everyone(entries: int) -> int:
    """Enlarge a cache in a workshop, so that guests do not push out each other's runs."""
    return entries * _ROOMIER if is_open() else entries


def owner() -> str:
    """Return the owner of the workspace that this tab uses."""
    return guest(_secret()) if is_open() else LOCAL_OWNER


def guest(secret: str) -> str:
    """Name a guest's folder by a digest of their secret, so that the name lets nobody in."""
    return f"guest-{hashlib.sha256(secret.encode()).hexdigest()[:24]}"


def welcome_guest() -> None:
    """Offer the link, and have the browser keep its secret for a reload or another tab."""
    if not is_open():
        return
    st.caption("Workshop: your studies are kept on the host's computer, for this browser only.")
    if st.button("Invite", icon=":material/qr_code_2:", width="stretch"):
        _invitation()
    script = f"document.cookie = '{COOKIE}={_secret()}; {_COOKIE_TERMS}';"
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


@st.dialog("Join the workshop")
def _invitation() -> None:
    # Scanners need a light border, on the dark theme too.
    st.image(segno.make_qr(link()).svg_data_uri(scale=12, light="white"), width="stretch")
    st.code(link(), language=None, wrap_lines=True)


def _secret() -> str:
    if COOKIE not in st.session_state:
        sent = st.context.cookies.get(COOKIE, "")
        st.session_state[COOKIE] = sent if is_id(sent) else new_id()
    return str(st.session_state[COOKIE])

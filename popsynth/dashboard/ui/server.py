"""Starting the dashboard's server."""

import sys
import threading
import time
import webbrowser
from pathlib import Path

import streamlit as st
import typer
from starlette.middleware import Middleware
from streamlit.runtime import Runtime, RuntimeState
from streamlit.web import cli

from popsynth.dashboard.ui import workshop


def serve(script: Path, *, port: int | None, browser: bool, address: str | None) -> None:
    """Run until interrupted. Streamlit reads .streamlit/config.toml beside the script.

    With an `address`, it serves a workshop there and nowhere else.
    """
    if address is not None:
        _serve_workshop(script, port, browser, address)
        return
    options = [f"--server.port={port}"] if port else []
    if not browser:
        options.append("--server.headless=true")
    cli.main(["run", str(script), *options], prog_name="streamlit")


def _serve_workshop(script: Path, port: int | None, browser: bool, address: str) -> None:
    options = workshop.open_at(address) | ({"server.port": port} if port else {})
    # Streamlit would print and open a link without the key.
    options |= {"logger.hideWelcomeMessage": True, "server.headless": True}
    threading.Thread(target=_announce_workshop, args=[browser], daemon=True).start()
    sys.argv = [str(script)]  # `App.run` looks for config.toml beside the program.
    st.App(script, middleware=[Middleware(workshop.gate)]).run(config=options)


def _announce_workshop(browser: bool) -> None:
    # The port is known only once the server has found a free one.
    while not Runtime.exists() or Runtime.instance().state is RuntimeState.INITIAL:
        time.sleep(0.1)
    link = workshop.link()
    typer.echo(f"The workshop is open to whoever has this link:\n\n  {link}\n")
    typer.echo("Invite, in the sidebar, shows it as a QR code.")
    if browser:
        webbrowser.open(link)

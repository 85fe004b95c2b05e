"""Starting the dashboard's server."""

import threading
import time
import webbrowser
from pathlib import Path

import typer
from streamlit.runtime import Runtime, RuntimeState
from streamlit.web import cli

from popsynth.dashboard.ui import workshop


def serve(script: Path, *, port: int | None, browser: bool, address: str | None) -> None:
    """Run until interrupted. Streamlit reads .streamlit/config.toml beside the script.

    With an `address`, it serves a workshop there and nowhere else.
    """
    options = [f"--server.port={port}"] if port else []
    if address is not None:
        # Streamlit would print and open a link without the key.
        options += [*workshop.open_at(address), "--logger.hideWelcomeMessage=true"]
        threading.Thread(target=_announce_workshop, args=[browser], daemon=True).start()
    if address is not None or not browser:
        options.append("--server.headless=true")
    cli.main(["run", str(script), *options], prog_name="streamlit")


def _announce_workshop(browser: bool) -> None:
    # The port is known only once the server has found a free one.
    while not Runtime.exists() or Runtime.instance().state is RuntimeState.INITIAL:
        time.sleep(0.1)
    link = workshop.link()
    typer.echo(f"The workshop is open to whoever has this link:\n\n  {link}\n")
    typer.echo("Invite, in the sidebar, shows it as a QR code.")
    if browser:
        webbrowser.open(link)

"""Starting the dashboard's server."""

from pathlib import Path

from streamlit.web import cli

from popsynth.dashboard.ui import workshop


def serve(script: Path, *, port: int | None, browser: bool, address: str | None) -> None:
    """Run until interrupted. Streamlit reads .streamlit/config.toml beside the script.

    With an `address`, it serves a workshop there and nowhere else.
    """
    options = [f"--server.port={port}"] if port else []
    options += [] if browser else ["--server.headless=true"]
    options += [] if address is None else workshop.open_at(address)
    cli.main(["run", str(script), *options], prog_name="streamlit")

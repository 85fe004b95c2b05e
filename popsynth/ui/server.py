"""Starting the dashboard's server."""

from pathlib import Path

from streamlit.web import cli


def serve(script: Path, *, port: int | None, browser: bool) -> None:
    """Run until interrupted. Streamlit reads .streamlit/config.toml beside the script."""
    options = [f"--server.port={port}"] if port else []
    options += [] if browser else ["--server.headless=true"]
    cli.main(["run", str(script), *options], prog_name="streamlit")

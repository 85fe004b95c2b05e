"""popsynth app"""

from typing import Annotated

import typer

from popsynth.files import DASHBOARD


def command(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free from 8501.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """Start the dashboard, for this computer only."""
    from popsynth.ui.server import serve

    serve(DASHBOARD / "app.py", port=port, browser=browser)

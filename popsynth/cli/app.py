"""popsynth app"""

from typing import Annotated

import typer

from popsynth.files import DASHBOARD


def command(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free from 8501.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
    workshop: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Open it to guests who have its link, at this computer's address on the network.",
        ),
    ] = None,
) -> None:
    """Start the dashboard, for this computer only unless it is opened for a workshop."""
    from popsynth.dashboard.ui.server import serve

    serve(DASHBOARD / "app.py", port=port, browser=browser, address=workshop)

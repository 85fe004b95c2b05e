"""The command line. Each module here with a `command` or an `app` is the command of its name."""

import atexit
import gc
import signal
import sys
import warnings
from importlib import import_module
from io import TextIOWrapper

import typer

from popsynth import __version__
from popsynth.cli.terminal import worded
from popsynth.errors import InputError, InputWarning, explain

_COMMANDS = (
    "app",
    "synthesize",
    "import",
    "inspect",
    "validate",
    "compare",
    "estimate",
    "report",
    "export",
    "share",
    "scenario",
    "projection",
    "migration",
)


def main(arguments: list[str] | None = None) -> None:
    """Exit 0 on success, 2 for input that cannot be used, and 1 for any other failure."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Sweeping the libraries' many objects, at import and at exit, takes a fifth of a small run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # A scheduler's stop then clears up as Ctrl-C does.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        # Windows would write a redirected stream in a code page that lacks most labels' letters.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Commands print the warnings themselves, among the notes.
    warnings.simplefilter("ignore", InputWarning)
    try:
        application(arguments[0] if arguments else "")(arguments, prog_name="popsynth")
    except Exception as error:  # noqa: BLE001 - whatever went wrong, it is said in words
        typer.echo("\n".join(map(worded, explain(error))), err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)


def application(asked: str = "") -> typer.Typer:
    """With only the command `asked` for, if there is one, so that no other's imports are paid."""
    # A traceback with local variables could show survey records.
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback(invoke_without_command=True)
    def popsynth(
        version: bool = typer.Option(False, "--version", help="Print the version."),
    ) -> None:
        """Synthetic populations from a survey sample and zonal controls."""
        if version:
            typer.echo(__version__)

    for name in [asked] if asked in _COMMANDS else _COMMANDS:
        module = import_module(f"{__name__}.{name}")
        if hasattr(module, "command"):
            app.command(name, short_help=module.command.__doc__.splitlines()[0])(module.command)
        else:
            app.add_typer(module.app, name=name)
    return app

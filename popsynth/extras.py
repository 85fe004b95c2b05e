"""The packages that a plain install leaves out, and how to get them."""

from importlib.util import find_spec
from typing import Literal

from popsynth.errors import Problem, listing

Extra = Literal["neural", "sdv", "cluster"]
_MODULES: dict[Extra, tuple[str, ...]] = {
    "neural": ("torch", "safetensors"),
    "sdv": ("torch", "sdv"),
    "cluster": ("distributed",),
}


def install_line(extra: Extra) -> str:
    return f'pip install ".[{extra}]"'


def missing_extra(extra: Extra, what: str) -> Problem | None:
    """An error if `what` cannot run here, with the line that installs what it needs."""
    if not (absent := [name for name in _MODULES[extra] if find_spec(name) is None]):
        return None
    cause = f"{what} needs {listing(absent)}, which this installation lacks."
    return Problem(cause, f"In popsynth's folder, run: {install_line(extra)}")

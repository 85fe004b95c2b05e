"""Synthetic populations from a survey sample and zonal controls.

>>> run = popsynth.synthesize(persons=persons, controls=["age_sex.csv"], seed=1)
>>> run.persons.columns.tolist()[:2]
['person_id', 'zone']
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from popsynth.errors import InputError, InputWarning
    from popsynth.pipeline import import_population, synthesize
    from popsynth.projection.projecting import project
    from popsynth.run import Run
    from popsynth.study import Study

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "InputWarning",
    "Run",
    "Study",
    "import_population",
    "project",
    "synthesize",
]
_HOMES = {
    "InputError": "errors",
    "InputWarning": "errors",
    "Run": "run",
    "Study": "study",
    "import_population": "pipeline",
    "project": "projection.projecting",
    "synthesize": "pipeline",
}


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, so that a command pays only for what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]

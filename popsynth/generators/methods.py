"""The table of methods, which the command line, the pages and the docs all read."""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal, cast

from popsynth.errors import InputError, Problem, listing
from popsynth.generators.base import Generator


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    when: str
    generator: str | None = None
    """`module:Class` in this package, imported on first use; None means the sample itself."""
    allocator: Literal["exact", "cells", "rssz"] = "exact"
    models_households: bool = True

    def load_generator(self) -> type[Generator]:
        assert self.generator is not None
        module, name = self.generator.split(":")
        return cast(type[Generator], getattr(import_module(f"{__package__}.{module}"), name))


METHODS = {
    method.name: method
    for method in (
        Method(
            "resample",
            "Resample the survey",
            "Start here: it needs no training and never invents a person, but its output holds "
            "real survey records.",
        ),
    )
}


def method_named(name: str) -> Method:
    if name.lower() not in METHODS:
        choices = listing(METHODS, most=len(METHODS))
        raise InputError(Problem(f'There is no method "{name}".', f"The methods are {choices}."))
    return METHODS[name.lower()]

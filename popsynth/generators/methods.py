"""The table of methods, which the command line, the pages and the docs all read."""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal, cast

from popsynth.errors import InputError, Problem, listing
from popsynth.extras import Extra, missing_extra
from popsynth.generators.base import Generator


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    when: str
    """When to use it, for the Synthesize page."""
    generator: str | None = None
    """`module:Class` in this package, imported on first use; None means the sample itself."""
    allocator: Literal["entropy", "cells", "rssz"] = "entropy"
    """`cells` draws for each cell of a single table and then uses `entropy`. `rssz` is FBS-CO."""
    models_households: bool = False
    """Whether it makes households. If not, a household sample must be run as persons only."""
    pool_per_record: int | None = None
    """A generated pool's size as a multiple of the sample's; None makes it the population's."""
    extra: Extra | None = None
    """The optional packages that it needs."""
    licence: str = ""
    """What a user has to know before using the method."""

    @property
    def missing(self) -> Problem | None:
        """The problem to show if its optional packages are not installed."""
        return self.extra and missing_extra(self.extra, self.title)

    def load_generator(self) -> type[Generator]:
        assert self.generator is not None
        module, name = self.generator.split(":")
        return cast(type[Generator], getattr(import_module(f"{__package__}.{module}"), name))


TABLES_ALONE = "From the tables alone"
"""What `resample` is called in a study with no sample."""
_SDV_LICENCE = (
    "It runs the Synthetic Data Vault (SDV), which is under the Business Source Licence and not "
    "open source. Check that the licence allows your use."
)


def _sdv_method(name: str, title: str, when: str, generator: str) -> Method:
    return Method(
        name, title, when, f"sdv.generator:{generator}", extra="sdv", licence=_SDV_LICENCE
    )


METHODS = {
    method.name: method
    for method in (
        Method(
            "resample",
            "Resample the survey",
            "It needs no training and never invents a person, but its output holds real survey "
            "records.",
            models_households=True,
        ),
        Method(
            "autoregressive",
            "Autoregressive network",
            "New, believable persons and whole households in seconds. For a thin sample, or "
            "controls that ask for people whom the sample lacks.",
            "autoregressive.model:Autoregressive",
            extra="neural",
            models_households=True,
        ),
        Method(
            "ctgan",
            "CT-GAN",
            "New persons from a conditional GAN, drawn to each zone's exact cells. For one "
            "table such as age by sex, in one target year or several.",
            "ctgan:CtGan",
            allocator="cells",
            extra="neural",
        ),
        Method(
            "fbs-co",
            "Fitness-based swaps (FBS-CO)",
            "The classic baseline: swaps real survey records until each zone fits, and scores "
            "every zone by RSSZ. It needs no training.",
            allocator="rssz",
            models_households=True,
        ),
        Method(
            "hybrid",
            "CT-GAN with FBS-CO",
            "Fitness-based swaps among CT-GAN's persons, twice as many as the sample has. For "
            "more variety than FBS-CO, with the same scores by zone.",
            "ctgan:CtGan",
            allocator="rssz",
            pool_per_record=2,
            extra="neural",
        ),
        Method(
            "wgan",
            "WGAN-GP",
            "New persons from a small Wasserstein GAN. For surveys with dozens of attributes, "
            "such as EU-SILC.",
            "wgan:Wgan",
            extra="neural",
        ),
        _sdv_method(
            "tvae", "TVAE (SDV)", "A variational autoencoder, for comparison with others.", "Tvae"
        ),
        _sdv_method(
            "copulagan",
            "CopulaGAN (SDV)",
            "SDV's CTGAN with numeric attributes made normal first, for comparison.",
            "CopulaGan",
        ),
        _sdv_method(
            "sdv-ctgan",
            "CTGAN (SDV)",
            "The usual implementation of CT-GAN, for comparison. It is slower than ours.",
            "SdvCtGan",
        ),
    )
}

IMPORTED = Method(
    "import",
    "Imported population",
    "Another program made it, and it is taken as it is.",
    models_households=True,
)
"""It makes no population, so it is not listed in `METHODS`."""


def method_named(name: str) -> Method:
    if name.lower() == IMPORTED.name:
        return IMPORTED
    if name.lower() not in METHODS:
        choices = listing(METHODS, most=len(METHODS))
        raise InputError(Problem(f'There is no method "{name}".', f"The methods are {choices}."))
    return METHODS[name.lower()]

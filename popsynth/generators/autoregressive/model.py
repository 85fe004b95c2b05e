"""The autoregressive generator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from popsynth.allocation.integerization import systematic
from popsynth.core.arrays import Floats, Ints, sum_by
from popsynth.core.pool import Pool
from popsynth.generators.autoregressive.drawing import Drawing
from popsynth.generators.autoregressive.network import NetworkLayout, Weights
from popsynth.generators.base import Conditions
from popsynth.generators.coding import MAX_CODES, check_code_count
from popsynth.generators.derived import apply_links, find_links
from popsynth.generators.rules import breaks_rules, rules_allowing, rules_for
from popsynth.progress import Progress
from popsynth.study.sections import GeneratorSettings

_FILE = "networks.safetensors"
_NETWORKS = "households", "members"
_VALUES_PER_BATCH = 1_000_000
_MIN_TRIES = 2_000


class Autoregressive:
    """Training ignores the rules, so a stored model is reused when the rules change."""

    def __init__(
        self,
        layout: NetworkLayout,
        weights: Sequence[Weights],
        sample: Pool,
        settings: GeneratorSettings,
    ) -> None:
        self._layout, self._weights, self._sample = layout, weights, sample
        self._rules = rules_for(sample, settings)
        self._links = find_links(sample, settings.derive)
        self._last: tuple[Conditions, Drawing] | None = None

    @classmethod
    def fit(cls, sample: Pool, settings: GeneratorSettings, seed: int, progress: Progress) -> Self:
        # Only training needs torch, so a run with a stored model does not wait for it.
        from popsynth.generators.autoregressive.training import fit_networks

        layout = NetworkLayout.of(sample)
        check_code_count(MAX_CODES, layout.households.sizes_by_name | layout.persons.sizes_by_name)
        weights = fit_networks(layout, sample, settings.training, seed, progress)
        return cls(layout, weights, sample, settings)

    def draw(
        self, count: int, *, area: str | None, conditions: Conditions, seed: int, progress: Progress
    ) -> Pool:
        rng = np.random.default_rng(seed)
        rules = rules_allowing(self._rules, conditions, self._sample)
        if self._last is None or self._last[0] != conditions:
            self._last = dict(conditions), Drawing(self._layout, self._weights, rules, conditions)
        drawing = self._last[1]
        tries = max(count, _MIN_TRIES if conditions else 1)
        areas, uniforms = self._uniforms(tries, area, rng)
        step = max(_VALUES_PER_BATCH // len(self._sample.attributes), 1)
        batches = []
        for start in range(0, tries, step):
            progress.check()
            batch = slice(start, start + step)
            batches.append(drawing.candidates(areas[batch], uniforms[batch], rng))
        pool, valid = apply_links(Pool.concat(batches), self._links, conditions)
        # Only a derived attribute, which is computed after the draw, can break a rule.
        derived = {link.attribute for link in self._links}
        valid &= ~breaks_rules(
            (r for r in rules if any(s.attribute in derived for s in r.sides)), pool
        )
        weights = pool.weights * valid
        if tries != count or (weights != 1).any():
            copies = systematic(weights, count, rng) if weights.any() else np.zeros(tries, int)
            pool = pool.take(np.repeat(np.arange(tries), copies))
        return replace(pool, weights=np.ones(len(pool)))

    def save(self, folder: Path) -> None:
        tensors = {
            f"{network}.{part}": values
            for network, weights in zip(_NETWORKS, self._weights, strict=True)
            for part, values in weights._asdict().items()
        }
        save_file(tensors, folder / _FILE)

    @classmethod
    def load(cls, folder: Path, sample: Pool, settings: GeneratorSettings) -> Self:
        tensors = load_file(folder / _FILE)
        weights = [
            Weights(*(tensors[f"{network}.{part}"] for part in Weights._fields))
            for network in _NETWORKS
        ]
        return cls(NetworkLayout.of(sample), weights, sample, settings)

    def _uniforms(
        self, count: int, area: str | None, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Return each candidate's area code, and the uniform number that decides its draws.

        The numbers are evenly spaced within an area, which makes the draw systematic.
        """
        areas, counts = self._sample.areas, np.array([count])
        if areas is not None and area in areas.categories:
            counts = np.where(areas.categories == area, count, 0)
        elif areas is not None:
            counts = systematic(sum_by(areas.codes, self._sample.weights), count, rng)
        uniforms = [(np.arange(each) + rng.random()) / each for each in counts if each]
        return np.repeat(np.arange(len(counts)), counts), np.concatenate(uniforms)

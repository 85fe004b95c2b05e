"""What the GANs of persons share: their training rows, drawing by rejection, and storage."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from popsynth.core import arrays
from popsynth.core.arrays import Floats, Ints
from popsynth.core.pool import Pool
from popsynth.generators.adversarial.loop import Adversaries, Schedule
from popsynth.generators.adversarial.networks import OneHot
from popsynth.generators.adversarial.pair_shares import PairShares, TripleShares
from popsynth.generators.adversarial.picking import Picker
from popsynth.generators.base import Conditions
from popsynth.generators.coding import Coding, check_code_count, code_names
from popsynth.generators.device import CPU, limit_threads, running_on
from popsynth.generators.rules import rules_allowing, rules_for
from popsynth.progress import Progress
from popsynth.study.sections import GeneratorSettings

BATCH = 500
MAX_GAN_CODES = 4000
_MAX_HELD_OUT = 5000
_EVALUATION_ROWS = 4000
_DRAW_BATCH = 500
"""It is small enough for a layer's units to stay in the processor's cache."""
_FREE_TRIES = 100_000
_TRIES_PER_PERSON = 2000
_WEIGHTS_FILE = "generator.safetensors"


class PersonGan(Adversaries):
    """A GAN whose generator is told a person's sample area, if any, and makes the attributes.

    `attributes` lays out the generator's output, and `layout` a whole row: that, then the area.
    """

    def __init__(
        self, sample: Pool, settings: GeneratorSettings, seed: int, device: torch.device
    ) -> None:
        self.sample, self.settings = sample, settings.training
        self.as_paper = settings.training.as_paper
        self.rng = torch.Generator(device).manual_seed(seed % 2**64)
        self.coding = Coding.of(
            sample.persons, sample.weights, bands=self.settings.bands, unbanded=code_names(sample)
        )
        self.codes = self.coding.encode(sample.persons)
        sizes = self.coding.sizes_by_name
        if sample.areas is not None:
            self.codes = np.column_stack([self.codes, sample.areas.codes])
            sizes["the sample area"] = len(sample.areas.categories)
        check_code_count(MAX_GAN_CODES, sizes, "a GAN")
        self.attributes = OneHot(self.coding.sizes, device)
        self.layout = OneHot(list(sizes.values()), device)
        self._rules = rules_for(sample, settings)
        self._picker = lru_cache(maxsize=2)(partial(Picker, self.coding))
        self.build_networks()

    @abstractmethod
    def build_networks(self) -> None:
        """Set `generator` and `critic`."""

    @abstractmethod
    def schedule(self) -> Schedule:
        """Return the preset's length of training and learning rates."""

    @abstractmethod
    def chances(self, templates: Tensor, attribute: int | None, rng: torch.Generator) -> Tensor:
        """Return the category probabilities of one new person for each template, a sample row.

        The person lives in the template's area. A conditional generator is also given one of the
        template's attributes: the one at position `attribute`, or else a random one.
        """

    @classmethod
    def fit(cls, sample: Pool, settings: GeneratorSettings, seed: int, progress: Progress) -> Self:
        with running_on(settings.training.device, progress) as device:
            model = cls(sample, settings, seed, device)
            model.prepare_training(np.random.default_rng(seed))
            model.train(model.schedule(), progress)
            return cls._ready_to_draw(model.generator.state_dict(), sample, settings)

    @classmethod
    def load(cls, folder: Path, sample: Pool, settings: GeneratorSettings) -> Self:
        return cls._ready_to_draw(load_file(folder / _WEIGHTS_FILE), sample, settings)

    @classmethod
    def _ready_to_draw(
        cls, weights: Mapping[str, Tensor], sample: Pool, settings: GeneratorSettings
    ) -> Self:
        """Build the model on the CPU, so that it draws the same persons with or without a GPU."""
        model = cls(sample, settings, 0, CPU)
        model.generator.load_state_dict(weights)
        model.generator.eval()
        return model

    def save(self, folder: Path) -> None:
        save_file(self.generator.state_dict(), folder / _WEIGHTS_FILE)

    def prepare_training(self, rng: np.random.Generator) -> None:
        """Hold out a tenth of the rows, but keep a row of every category for training."""
        order = rng.permutation(len(self.codes))
        spare = self.sample.weights[order] > 0
        for column in self.codes[order].T:
            spare[np.unique(column, return_index=True)[1]] = False
        held = order[spare][: min(len(order) // 10, _MAX_HELD_OUT)]
        kept = np.delete(np.arange(len(order)), held)
        self.rows, self.weights = self._tensors(kept)
        self.pairs = PairShares(self.layout, self.rows, self.weights)
        self._triples = None
        if TripleShares.affordable(self.layout) and not self.as_paper:
            self._triples = TripleShares(self.layout, self.rows, self.weights)
        self._held_out = PairShares(self.layout, *self._tensors(held)) if len(held) else None

    @property
    def steps_per_epoch(self) -> int:
        return max(len(self.codes) // BATCH, 1)

    def epochs_for(self, steps: int) -> int:
        """Return the planner's epochs, or as many as make about this many steps."""
        return self.settings.epochs or max(round(steps / self.steps_per_epoch), 1)

    def margin_loss(self, chances: Tensor, area: Tensor) -> Tensor:
        """Return the distance of generated rows from the two-way and three-way margins."""
        chances = torch.cat([chances, area], 1)
        with self.fast_products():
            loss = self.pairs.loss(chances)
            return loss if self._triples is None else loss + self._triples.loss(chances, self.rng)

    def area_part(self, rows: Tensor) -> Tensor:
        """Return the area's block of one-hot rows, which is empty without areas."""
        return rows[:, self.attributes.width :]

    @torch.no_grad()
    def held_out_error(self) -> float | None:
        if self._held_out is None:
            return None
        # The same noise each time, so that the curve shows the model's changes alone.
        rng = torch.Generator(self.rng.device).manual_seed(0)
        chosen = weighted_choice(self.weights.cumsum(0), _EVALUATION_ROWS, rng)
        templates = self.rows[chosen].long()
        areas = self.area_part(self.layout.encode(templates))
        chances = torch.cat([self.chances(templates, None, rng), areas], 1)
        with self.fast_products():
            return self._held_out.distance(chances)

    def draw(
        self, count: int, *, area: str | None, conditions: Conditions, seed: int, progress: Progress
    ) -> Pool:
        rng = np.random.default_rng(seed)
        picker = self._picker(tuple(rules_allowing(self._rules, conditions, self.sample)))
        limit_threads()
        with self.fast_products():  # Around all batches, so that the weights are converted once.
            coded = self._draw_codes(count, area, conditions, picker, rng, progress)
        pool = Pool.of_persons(picker.coding.decode(coded, rng, conditions))
        if self.sample.areas is None:
            return pool
        return replace(pool, areas=arrays.coded(coded[:, -1], self.sample.areas.categories))

    @torch.no_grad()
    def _draw_codes(
        self,
        count: int,
        area: str | None,
        conditions: Conditions,
        picker: Picker,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Ints:
        """Draw rows by rejection sampling, and give up if hardly any are accepted."""
        templates, weights, attribute = self._templates(area, self.coding.chances(conditions))
        wanted = picker.coding.chances(conditions)
        noise = torch.Generator().manual_seed(int(rng.integers(2**63)))
        cumulative = torch.tensor(np.cumsum(weights))
        parts, made, tried = [templates[:0]], 0, 0
        while len(templates) and made < count and tried < _FREE_TRIES + _TRIES_PER_PERSON * made:
            progress.check()
            coded = templates[weighted_choice(cumulative, _DRAW_BATCH, noise).numpy()]
            chances = self.chances(torch.tensor(coded).long(), attribute, noise)
            coded[:, : len(self.attributes.sizes)] = picker.pick(chances.numpy(), rng)
            for position, chance in wanted.items():
                coded = coded[rng.random(len(coded)) < chance[coded[:, position]]]
            parts.append(coded)
            made, tried = made + len(coded), tried + _DRAW_BATCH
        return np.concatenate(parts)[:count]

    def _templates(
        self, area: str | None, wanted: dict[int, Floats]
    ) -> tuple[Ints, Floats, int | None]:
        """Return the sample rows that meet the rarest condition, their weights and its position."""
        weights = self.sample.weights
        meets = {p: chance[self.codes[:, p]] > 0 for p, chance in wanted.items()}
        attribute = min(meets, key=lambda p: weights[meets[p]].sum(), default=None)
        usable = (weights > 0) & (True if attribute is None else meets[attribute])
        if area is None or self.sample.areas is None:
            return self.codes[usable], weights[usable], attribute
        if (local := usable & (self.sample.areas == area)).any():
            usable = local
        templates = self.codes[usable]
        templates[:, -1] = list(self.sample.areas.categories).index(area)
        return templates, weights[usable], attribute

    def _tensors(self, rows: Ints) -> tuple[Tensor, Tensor]:
        device = self.rng.device
        weights = torch.tensor(self.sample.weights[rows], dtype=torch.float64, device=device)
        return torch.tensor(self.codes[rows], device=device), weights


def weighted_choice(cumulative: Tensor, count: int, rng: torch.Generator) -> Tensor:
    """Draw positions with replacement, given the running sum of their weights."""
    uniforms = torch.rand(count, generator=rng, device=cumulative.device, dtype=cumulative.dtype)
    return torch.searchsorted(cumulative[:-1], uniforms * cumulative[-1], right=True)

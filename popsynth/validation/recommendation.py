"""Which method to use: the runs that no criterion shows to be worse, and a sentence on why."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from popsynth.errors import listing
from popsynth.generators.methods import method_named
from popsynth.run import Run
from popsynth.validation import ranking_scores, trials
from popsynth.validation.ranking_scores import Score
from popsynth.validation.validation import Choice, Validation
from popsynth.validation.verdict import Grade, verdict
from popsynth.validation.zone_fit import control_error


class Criterion(NamedTuple):
    key: str
    title: str
    form: str
    merit: str
    """The winner's merit, as part of a sentence."""
    aid: str
    least: Callable[[float], float]
    """The smallest gap to the best value that counts, which allows for noise in training."""
    sign: int = 1
    """1 where lower is better, and -1 where higher is."""


TABLES = Criterion(
    "srmse",
    "Cross-table error",
    "{:.3f}",
    "has less error in cross-tables",
    "The SRMSE of three-way tables, the same ones for every run. 0 is perfect, but a small "
    "reference has errors of its own.",
    lambda best: 0.03 * best,
)
ZONES = Criterion(
    "zone_error",
    "Error by zone",
    "{:.1%}",
    "has less error by zone",
    "The share of people in the wrong zone or category, as a mean over the attributes.",
    lambda best: 0.03 * best,
)
RECALL = Criterion(
    "recall",
    "Real people covered",
    "{:.1%}",
    "covers more of the real people",
    "The share of the reference's rows whose whole combination was made (recall).",
    lambda _: 0.02,
    sign=-1,
)
CONTROLS = Criterion(
    "control_error",
    "Control error",
    "{:.2%}",
    "misses the controls by less",
    "The run's misses, as a share of its targets.",
    lambda _: 0.001,
)


@dataclass(frozen=True, eq=False)
class Ranking:
    methods: dict[str, str]
    """By the title of the run, as are the grades and the scores."""
    grades: dict[str, Grade]
    scores: dict[Criterion, dict[str, Score]]
    """In the order in which they decide."""
    reference: str
    """What the runs were judged on, or "" if they were not."""

    def leaders(self, criterion: Criterion, among: Sequence[str]) -> list[str]:
        """The best of these runs, and those that tie with it."""
        scores = self.scores[criterion]
        best = min((scores[run] for run in among), key=lambda own: criterion.sign * own.value)
        return [
            run
            for run in among
            if abs(scores[run].value - best.value)
            <= max(best.noise(scores[run]), criterion.least(best.value))
        ]

    @property
    def best(self) -> list[str]:
        """The methods to use: several if they tie, and none if they were not judged."""
        judged = self.reference or len(set(self.methods.values())) == 1
        return list(dict.fromkeys(self.methods[run] for run in self._winners)) if judged else []

    @property
    def sentence(self) -> str:
        if len(self.methods) == 1:
            return "There is only one run, so run another method to compare it with."
        if not self.reference:
            return "No method can be named without records that none of them has seen."
        named, why = self._names(self._winners), ", and ".join(self._reasons())
        names = listing(named, most=len(named))
        if len(named) == 1:
            text = f"Use {names}: judged on {self.reference}, it {why}"
        else:
            text = f"It is a tie between {names}: judged on {self.reference}, they differ by no "
            text += f"more than chance{why and f', and each {why}'}"
        if all(self.grades[run] == "poor" for run in self._winners):
            text += ", but the grade is Poor, so validate before relying on it"
        return f"{text}."

    def table(self, star: str = "★") -> pd.DataFrame:
        """A row a run, as text. A star marks a column's best value and those that tie with it."""
        runs = list(self.methods)
        columns = {"Run": runs, "Grade": [self.grades[run].capitalize() for run in runs]}
        for criterion, scores in self.scores.items():
            marked = self.leaders(criterion, runs) if len(runs) > 1 else []
            columns[criterion.title] = [
                criterion.form.format(scores[run].value) + f" {star}" * (run in marked)
                for run in runs
            ]
        return pd.DataFrame(columns)

    @property
    def aids(self) -> dict[str, str]:
        star = {"★": "The best value, and any that differs from it by no more than chance."}
        return star | {criterion.title: criterion.aid for criterion in self.scores}

    def as_json(self) -> dict[str, Any]:
        runs = [
            {"run": run, "method": method, "grade": self.grades[run]}
            | {criterion.key: scores[run].value for criterion, scores in self.scores.items()}
            for run, method in self.methods.items()
        ]
        judged_on = self.reference or None
        return {"best": self.best, "answer": self.sentence, "judged_on": judged_on, "runs": runs}

    def _names(self, runs: Sequence[str]) -> list[str]:
        """Name these runs by method, unless a method also has losing runs or is the only one."""
        lost = {method for run, method in self.methods.items() if run not in runs}
        methods = [self.methods[run] for run in runs]
        if lost.intersection(methods) or len(set(self.methods.values())) == 1:
            return [f"“{run}”" for run in runs]
        return [method_named(method).title for method in dict.fromkeys(methods)]

    def _rounds(self) -> Iterator[tuple[Criterion, list[str], list[str]]]:
        """Each criterion in turn, the runs that are clearly behind on it, and those that go on."""
        left = list(self.methods)
        for criterion in self.scores:
            ahead = self.leaders(criterion, left)
            behind = [run for run in left if run not in ahead]
            # The grade leans on the training sample, which flatters copying, so only Poor counts.
            left = [run for run in ahead if self.grades[run] != "poor"] or ahead
            yield criterion, behind, left

    @cached_property
    def _winners(self) -> list[str]:
        return list(self._rounds())[-1][2] if self.scores else list(self.methods)

    def _reasons(self) -> Iterator[str]:
        explained = set(self._winners)
        for at, (criterion, behind, _) in enumerate(self._rounds()):
            explained.update(behind)
            if behind:
                pick, scores = min if criterion.sign > 0 else max, self.scores[criterion]
                values = (
                    pick(scores[run].value for run in runs) for runs in (self._winners, behind)
                )
                yield f"{criterion.merit} ({' against '.join(map(criterion.form.format, values))})"
            elif at == 0 and len(self._winners) < len(self.methods):
                yield "is as accurate as any"
        if poor := [run for run in self.methods if run not in explained]:
            yield f"is not graded Poor, unlike {listing(self._names(poor))}"


def recommend(
    runs: Mapping[str, Validation], choice: Choice, tried: Mapping[str, Run] | None = None
) -> Ranking:
    """Rank runs against an outside reference, or else by their trials on held-out records.

    With neither, the runs get their grades and no method is named.
    """
    outside = {} if isinstance(choice, str) else {run: [runs[run].against(choice)] for run in runs}
    each, scores, title = [comparison for (comparison,) in outside.values()], {}, ""
    if tried and not outside:
        records = trials.held_out(runs)
        each = [trials.against(tried[run], records) for run in runs]
    if each and ranking_scores.shared_attributes(each):
        reference, by_zone = each[0].reference, all(own.has_zones for own in each)
        title = reference.title
        if reference.kind == "survey" or not by_zone:
            scores[TABLES] = ranking_scores.table_errors(each)
        if by_zone:
            scores[ZONES] = ranking_scores.zone_errors(each)
        if reference.kind == "survey":
            scores[RECALL] = ranking_scores.recalls(each)
    if all(own.run.has_controls for own in runs.values()):
        scores[CONTROLS] = [Score(control_error(own.run)) for own in runs.values()]
    return Ranking(
        {run: validation.run.record.method for run, validation in runs.items()},
        {run: verdict(validation, outside.get(run, ())).grade for run, validation in runs.items()},
        {criterion: dict(zip(runs, own, strict=True)) for criterion, own in scores.items()},
        title,
    )

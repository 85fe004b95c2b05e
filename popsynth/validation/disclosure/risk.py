"""The measures together, in words that a data officer can sign."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from popsynth.core.pool import Pool
from popsynth.errors import listing
from popsynth.generators.methods import method_named
from popsynth.run import Run
from popsynth.validation.disclosure.measures import BANDS, Measure, Measures

Finding = Literal["none", "some", "high", "full"]
TITLES: dict[Finding, str] = {
    "none": "No disclosure found",
    "some": "Some disclosure",
    "high": "High disclosure",
    "full": "Fully disclosing",
}
COPIES = (
    "Every row is a copy of a survey record, so the population is as confidential as the survey."
)
NO_GUARANTEE = (
    "This is a measurement and no guarantee. It is not differential privacy, and someone who knows "
    "more, or tries another way, may learn more."
)
HIGH_FROM = 25
_FULL_FROM = 90
_AIDS = {
    "Held out": "Respondents whom the method never saw. Whatever the population seems to tell "
    "about them is chance, or is true of people in general. Only the excess, "
    "in points, is disclosure.",
    "Copied exactly": "Some synthetic person, or household with all its members, is the same in "
    "every attribute. One of a kind means that no other respondent is.",
    "Distance": "How much a respondent differs from the most similar synthetic person, as a mean "
    "over the attributes, with numbers by their rank. Here the smaller figure is the worse.",
    "Telling who was in the survey": "Of two people, of whom one was used, how often that one is "
    "nearer to a synthetic person. A coin gives 50%. The excess is doubled, to run to 100.",
    "Margin": "The excess that chance could make among so many respondents: 3 standard errors.",
}


@dataclass(frozen=True, repr=False)
class Risk:
    measures: list[Measure]
    sensitive: str
    known: list[str]
    """What the attribute `sensitive` was guessed from, with any level of zones last."""
    used: int
    held_out: int
    """How many respondents there were on each side."""
    unit: str
    copies: bool = False
    """Whether the method copies records, which discloses them whatever is measured."""

    def __repr__(self) -> str:
        return f"<Risk: {self.headline}>"

    @property
    def worst(self) -> Measure:
        """The measure with the largest excess, preferring one that is beyond chance."""
        scored = (own for own in self.measures if not np.isnan(own.excess))
        return max(scored, key=lambda own: (own.is_beyond_chance, own.excess))

    @property
    def points(self) -> float:
        return max(self.worst.excess, 0.0)

    @property
    def finding(self) -> Finding:
        if self.copies:
            return "full"
        if not self.worst.is_beyond_chance:
            return "none"
        points = self.points
        return "full" if points >= _FULL_FROM else "high" if points >= HIGH_FROM else "some"

    @property
    def headline(self) -> str:
        worst = self.worst
        if self.copies:
            why = COPIES
        elif worst.is_beyond_chance:
            why = (
                f"{worst.name}: {worst.used:.1f}% for respondents who were used, where chance "
                f"gives {worst.held_out:.1f}%."
            )
        else:
            why = (
                "By every measure, the population tells no more about the respondents who were "
                "used than about those who were not, within the margins of chance."
            )
        return f"{TITLES[self.finding]}. {why}"

    @property
    def method(self) -> str:
        return (
            f"The population was made again from {self.used:,} of the survey's {self.unit}, with "
            f"{self.held_out:,} held out, and both groups were then looked for in it."
        )

    @property
    def aids(self) -> dict[str, str]:
        if not self.sensitive:
            return _AIDS
        known = f"knows a person's {listing(self.known)}" if self.known else "knows nothing"
        guessed = (
            f"Someone who {known} takes the commonest {self.sensitive} among such synthetic "
            f"people. An amount is right if it is in the same one of {BANDS} equal bands."
        )
        return _AIDS | {"Guessed right": guessed}

    def table(self, before: "Risk | None" = None) -> pd.DataFrame:
        """A row a measure, with the excess that it had `before` some change, if that is given."""

        def result(own: Measure) -> str:
            judged = "Yes" if own.is_beyond_chance else "No"
            return "–" if np.isnan(own.excess) else judged

        heads = ["Measure", "Used (%)", "Held out (%)", "Excess", "Margin", "Beyond chance"]
        table = pd.DataFrame([(*own, result(own)) for own in self.measures], columns=heads)
        if before:
            was = {own.name: own.excess for own in before.measures}
            table.insert(4, "Before changes", table["Measure"].map(was))
        return table


def in_tenths(table: pd.DataFrame) -> pd.DataFrame:
    """A `Risk.table` as text, with no more digits than such a measurement has."""
    numbers = table.select_dtypes("number")
    return table.assign(
        **{str(n): c.map("{:z.1f}".format).where(c.notna(), "–") for n, c in numbers.items()}
    )


def assess(
    measures: Measures,
    sensitive: str | None = None,
    known: Sequence[str] | None = None,
    *,
    copies: bool = False,
) -> Risk:
    """Measure the risk, with a guess of `sensitive` from `known` and the person's place.

    By default, income is guessed from age and sex.
    """
    exposure = measures.exposure
    pool, held = exposure.respondents, exposure.is_held_out
    sensitive = pool.attribute(sensitive).name if sensitive else usual_sensitive(pool)
    names = usual_known(pool) if known is None else [pool.attribute(own).name for own in known]
    names = [name for name in names if name != sensitive]
    found = [*measures.of_records, *([measures.inference(sensitive, names)] if sensitive else [])]
    unit = "households" if pool.has_households else "persons"
    names += filter(None, [exposure.place])
    return Risk(found, sensitive, names, int((~held).sum()), int(held.sum()), unit, copies)


def is_copied(run: Run) -> bool:
    """Whether any of its rows are copies of survey records, confidential or not."""
    return run.copies_records or method_named(run.study.method).generator is None


def usual_known(pool: Pool) -> list[str]:
    return [own.name for own in pool.schema.values() if own.role in ("age", "sex")]


def usual_sensitive(pool: Pool, among: Sequence[str] | None = None) -> str:
    """Income, or else another amount, or work, or the first attribute that is not age or sex."""
    others = [pool.schema[name] for name in among or pool.attributes]
    others = [own for own in others if own.role not in ("age", "sex")]
    others.sort(
        key=lambda own: (own.role != "income", own.type != "amount", own.role != "employment")
    )
    return others[0].name if others else ""

"""Tables that can be read, but would give a wrong or a flattering forecast."""

from collections.abc import Iterator

import pandas as pd

from popsynth.errors import Problem
from popsynth.migration.columns import of_other_year
from popsynth.migration.panel import Panel

FEWEST_PLACES = 5
_FEWEST_ROWS = 15
_MOST_TESTED_ROWS = 1_000_000
_COPY_CORRELATION = 0.99
_OTHER_UNIT = 30


def check_panel(panel: Panel) -> Iterator[Problem]:
    settings, rows = panel.settings, panel.rows[panel.scored]
    file = settings.table.name
    places = rows["place"].nunique()
    if places < FEWEST_PLACES or len(rows) < _FEWEST_ROWS:
        yield Problem(
            f"{settings.target} is known in {len(rows):,} rows of {places:,} places.",
            f"A forecast can be tested on {_FEWEST_ROWS} rows of {FEWEST_PLACES} places or more.",
            file,
        )
        return
    if rows["target"].nunique() == 1:
        yield Problem(f"{settings.target} never varies.", "Choose another target.", file)
        return
    if len(rows) * settings.repeats > _MOST_TESTED_ROWS:
        yield Problem(
            f"{settings.repeats} repeats of {len(rows):,} rows are more than the limit of "
            f"{_MOST_TESTED_ROWS:,} tested rows.",
            f"Ask for {_MOST_TESTED_ROWS // len(rows)} repeats or fewer.",
            file,
        )
    if not settings.population:
        yield Problem(
            "No column is given as the population, so large and small places are treated alike.",
            "Name one to forecast from rates per head.",
            file,
            severity="warning",
        )
    yield from _copies_of_target(panel, rows)
    yield from _of_own_year(panel)
    yield from _other_units(panel, rows)


def _copies_of_target(panel: Panel, rows: pd.DataFrame) -> Iterator[Problem]:
    """The answer under another name, in people or per head, would pass for skill."""
    settings, target = panel.settings, rows["target"]
    indicators = panel.indicators[panel.scored]
    indicators = indicators.loc[:, (indicators.count() >= _FEWEST_ROWS) & (indicators.std() > 0)]
    copies: list[str] = []
    for answer in (target, target / rows["population"]):
        likeness = indicators.rank().corrwith(answer.rank()).abs()
        copies += list(likeness.index[likeness > _COPY_CORRELATION])
    if settings.current and ((rows["current"] == target) & (target != 0)).mean() > 0.5:
        copies.append(settings.current)
    for name in dict.fromkeys(copies):
        yield Problem(
            f"{name} is all but a copy of the target, {settings.target}.",
            "Exclude it: a forecast may use only what is known before the target's year.",
            settings.table.name,
        )


def _of_own_year(panel: Panel) -> Iterator[Problem]:
    """A target of the row's own year is already in its population, and would pass for skill."""
    settings, rows = panel.settings, panel.rows[panel.rows["observed"] == panel.rows["year"]]
    size = rows["population"]
    changes = {
        "target": rows["target"],
        "past": size - of_other_year(rows, "population", -1),
        "coming": of_other_year(rows, "population", 1) - size,
    }
    rates = pd.DataFrame(changes).div(size, axis=0)[~rows["auxiliary"]].dropna()
    if len(rates) < _FEWEST_ROWS:
        return
    past, coming = rates.corr("spearman")["target"][["past", "coming"]]
    if past > max(0.5, coming + 0.05 + 1.5 / len(rates) ** 0.5):
        yield Problem(
            f"{settings.target} looks like the migration of the row's own year, not the next: it "
            f"follows the past year's change in population (correlation {past:.2f}) more than the "
            f"coming year's ({coming:.2f}).",
            "Give that column as both the target and the current migration (--current). Each "
            "row's target is then taken from the next year's row.",
            settings.table.name,
        )


def _other_units(panel: Panel, rows: pd.DataFrame) -> Iterator[Problem]:
    if not (panel.settings.auxiliary and panel.settings.population):
        return
    own, other = (
        (part["target"] / part["population"]).abs().mean()
        for part in (rows, panel.rows[panel.rows["auxiliary"]])
    )
    if other > own * _OTHER_UNIT or other < own / _OTHER_UNIT:
        yield Problem(
            f"Its migration per head is {other / own:.2g} times that of the main table.",
            "Give the target and the population in the same units in both.",
            panel.settings.auxiliary.name,
        )

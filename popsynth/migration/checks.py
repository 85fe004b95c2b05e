"""Tables that can be read, but would give a wrong or a flattering forecast."""

from collections.abc import Iterator

import pandas as pd

from popsynth.errors import Problem
from popsynth.migration.panel import Panel

FEWEST_PLACES = 5
_FEWEST_ROWS = 15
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
    if not settings.population:
        yield Problem(
            "No column is given as the population, so large and small places are treated alike.",
            "Name one to forecast from rates per head.",
            file,
            severity="warning",
        )
    yield from _copies_of_target(panel, rows)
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

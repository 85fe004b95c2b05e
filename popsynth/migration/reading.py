"""Reads the planner's files into a panel, and checks it for leaks and other problems."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from popsynth.core.zone_codes import match_codes
from popsynth.errors import InputError, Problem, Severity, listing, raise_errors
from popsynth.migration.panel import (
    Panel,
    guess_column,
    guess_current,
    is_numeric,
    of_other_year,
    place_labels,
    table_of,
    unreadable,
    year_numbers,
)
from popsynth.migration.settings import Settings
from popsynth.tables.read import PlainTable

MAX_ROWS = 200_000
MAX_COLUMNS = 120
_MAX_REPEATED = 0.01
_PLACES_PER_GROUP = 3
# While a panel is put together, its three frames lie side by side under their names.
_KEYS: list[Any] = [("rows", "place"), ("rows", "year")]
MIN_PLACES = 5
_MIN_ROWS = 15
_MAX_TESTED_ROWS = 1_000_000
_COPY_CORRELATION = 0.99
_OTHER_UNIT = 30


def read_panel(settings: Settings) -> Panel:
    """Read the table and its auxiliary, or raise `InputError` with all that is wrong."""
    main = _Source(table_of(settings))
    settings = main.resolve(settings)
    rows, settings = main.rows(settings)
    others = main.other_columns(settings)
    numeric = [name for name in others if is_numeric(main.table, name)]
    for name in set(settings.lag) - set(numeric):
        main.report(f'"{name}" is to be lagged, but is not among the numeric indicators.')
    text = main.text([name for name in others if name not in numeric])
    rows["label"] = _labels(rows["place"], text)
    grouping = [str(name) for name in text if _is_grouping(rows["place"], text[name])]
    if unused := [name for name in text if name not in grouping]:
        cause = f"Not used to forecast: {listing(unused)} (neither numbers nor groups of places)."
        main.report(cause, severity="note")
    parts = {"rows": rows, "indicators": main.indicators(numeric), "groups": text[grouping]}
    frame = _with_upcoming(pd.concat(parts, axis=1), settings.lag)
    if settings.auxiliary:
        frame = _with_auxiliary(frame, _Source(table_of(settings, auxiliary=True)), settings, main)
    frame = frame.sort_values(_KEYS, ignore_index=True)
    rows, indicators, groups = (_part(frame, name) for name in parts)
    varies = (indicators.groupby(rows["place"]).nunique() > 1).mean() > 0.1
    panel = Panel(settings, rows, indicators, groups, tuple(varies.index[varies]))
    problems = (*main.problems, *_check_panel(panel))
    raise_errors(problems)
    return replace(panel, problems=problems)


@dataclass
class _Source:
    """One input file and the problems found in it."""

    table: PlainTable
    problems: list[Problem] = field(init=False)

    def __post_init__(self) -> None:
        self.problems = list(self.table.problems)
        rows, width = self.table.frame.shape
        if rows > MAX_ROWS or width > MAX_COLUMNS:
            cause = f"It has {rows:,} rows and {width:,} columns."
            limit = f"The limits are {MAX_ROWS:,} rows and {MAX_COLUMNS} columns."
            raise InputError(Problem(cause, limit, self.table.name))

    def report(
        self, cause: str, remedy: str = "", row: int | None = None, severity: Severity = "error"
    ) -> None:
        place = "" if row is None else self.table.place(row)
        self.problems.append(Problem(cause, remedy, self.table.name, place, severity))

    def resolve(self, settings: Settings) -> Settings:
        """Return the settings with each column spelt as this file spells it."""

        def spelled(name: str, role: str) -> str:
            if (found := self.table.column(name)) is None:
                known = listing(self.table.frame.columns, most=30)
                self.report(f'There is no column "{name}" {role}.', f"The columns are {known}.")
            return found or name

        named = {role: getattr(settings, role) for role in ("place", "year", "target")}
        named |= {r: name for r in ("population", "current") if (name := getattr(settings, r))}
        roles = {role: spelled(name, f"for the {role}") for role, name in named.items()}
        for name in set(roles.values()):
            both = [role for role in roles if roles[role] == name]
            if len(both) > 1 and both != ["target", "current"]:
                self.report(f'"{name}" is given as {listing(both)}.', "Each needs its own column.")
        exclude = tuple(spelled(name, "to exclude") for name in settings.exclude)
        lag = tuple(spelled(name, "to lag") for name in settings.lag)
        raise_errors(self.problems)
        if settings.population is None:
            guess = guess_column(self.table, "population")
            roles["population"] = "" if guess in (None, *roles.values(), *exclude) else str(guess)
            if roles["population"]:
                self.report(f'"{guess}" is taken as the population.', severity="note")
        return settings.model_copy(update=roles | {"exclude": exclude, "lag": lag})

    def other_columns(self, settings: Settings) -> list[str]:
        taken = (settings.place, settings.year, settings.target, settings.current)
        return [name for name in self.table.frame.columns if name not in taken + settings.exclude]

    def rows(self, settings: Settings) -> tuple[pd.DataFrame, Settings]:
        """Read the columns of `Panel.rows`. Also return the settings with `current` filled in."""
        rows = pd.DataFrame(
            {
                "place": place_labels(self.table, settings.place),
                "year": year_numbers(self.table, settings.year),
                "target": self.numbers(settings.target, "error"),
                "population": self.numbers(settings.population, "error", absent=1.0),
            }
        )
        self._refuse(rows["place"] == "", settings.place, "Name the place in every row.")
        self._refuse(rows["year"].isna(), settings.year, "Give a year, such as 2018.")
        by_year = rows.sort_values("year").groupby("place")
        rows["population"] = by_year["population"].ffill()
        if settings.population and not unreadable(self.table, settings.population):
            remedy = "Give a population above 0, or remove the row."
            self._refuse(~(rows["population"] > 0), settings.population, remedy)
        raise_errors(self.problems)
        self._check_repeats(rows.astype({"year": int}))
        if settings.current is None:
            current = guess_current(self.table, rows, self.other_columns(settings))
            settings = settings.model_copy(update={"current": current or ""})
            if current:
                self.report(f'"{current}" is taken as the current migration.', severity="note")
        rows["current"] = self.numbers(settings.current, "error")
        if settings.current == settings.target:
            rows["target"] = of_other_year(rows, "current", 1)
            cause = f'"{settings.target}" is taken as the migration of its own row\'s year.'
            self.report(cause, severity="note")
        return rows.astype({"year": int}).assign(observed=lambda r: r["year"]), settings

    def numbers(
        self, column: str | None, severity: Severity, absent: float = np.nan
    ) -> "pd.Series[float]":
        if not column:
            return pd.Series(absent, self.table.frame.index)
        if bad := unreadable(self.table, column):
            remedy = "Give a number or leave it empty." if severity == "error" else "Read as empty."
            self._cite(bad, column, remedy, severity)
        return pd.Series(self.table.numbers(column))

    def indicators(self, names: list[str]) -> pd.DataFrame:
        found = {name: self.table.column(name) for name in names}
        values = {name: self.numbers(own, "warning") for name, own in found.items()}
        return pd.DataFrame(values, self.table.frame.index)

    def text(self, names: list[str]) -> pd.DataFrame:
        found = {name: self.table.column(name) for name in names}
        values = {n: place_labels(self.table, own) if own else "" for n, own in found.items()}
        return pd.DataFrame(values, self.table.frame.index)

    def _refuse(self, wrong: "pd.Series[bool]", column: str, remedy: str) -> None:
        if wrong.any():
            self._cite(np.flatnonzero(wrong).tolist(), column, remedy, "error")

    def _cite(self, rows: list[int], column: str, remedy: str, severity: Severity) -> None:
        cell = self.table.frame[column].iloc[rows[0]]
        more = f", and {len(rows) - 1:,} more cells like it" if len(rows) > 1 else ""
        shown = f'"{cell}"' if cell else "empty"
        self.report(f"{column} is {shown}{more}.", remedy, rows[0], severity)

    def _check_repeats(self, rows: pd.DataFrame) -> None:
        repeated = np.flatnonzero(rows.duplicated(["place", "year"])).tolist()
        if not repeated:
            return
        place, year = rows.iloc[repeated[0]][["place", "year"]]
        cause = f'"{place}" has a second row for {year} ({len(repeated):,} such rows in all).'
        if len(repeated) > _MAX_REPEATED * len(rows):
            remedy = "Keep one row a place and year, or choose a column that tells places apart."
            self.report(cause, remedy, repeated[0])
        else:
            self.report(cause, "Both are kept.", repeated[0], "warning")


def _part(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    return frame.loc[:, frame.columns.get_level_values(0) == name].droplevel(0, axis=1)


def _is_grouping(places: "pd.Series[str]", text: "pd.Series[str]") -> bool:
    return 1 < text.nunique() <= places.nunique() / _PLACES_PER_GROUP


def _labels(places: "pd.Series[str]", text: pd.DataFrame) -> "pd.Series[str]":
    """Label each place with up to two text columns that never vary for it, such as its name."""
    steady = [name for name in text if text[name].groupby(places).nunique().max() == 1]
    labels = places
    for name in steady[:2]:
        labels = labels.where(text[name] == "", labels + ", " + text[name])
    return labels


def _with_upcoming(frame: pd.DataFrame, lag: tuple[str, ...]) -> pd.DataFrame:
    """Mark the rows to forecast. A place with none gets a copy of its last row, a year later."""
    place, year, target = (("rows", name) for name in ("place", "year", "target"))
    frame = frame.sort_values(_KEYS)
    last_known = frame[year].where(frame[target].notna()).groupby(frame[place]).transform("max")
    frame["rows", "upcoming"] = ~(frame[year] <= last_known)
    frame["rows", "auxiliary"] = False
    carried = frame.drop_duplicates([place], keep="last")
    carried = carried[~carried["rows", "upcoming"]].copy()
    carried[year] += 1
    carried[target] = carried["rows", "current"] = np.nan
    carried["rows", "upcoming"] = True
    return _lagged(pd.concat([frame, carried], ignore_index=True), lag)


def _lagged(frame: pd.DataFrame, lag: tuple[str, ...]) -> pd.DataFrame:
    frame = frame.sort_values(_KEYS)
    for key in (key for name in lag if (key := ("indicators", name)) in frame):
        frame[key] = frame[key].groupby(frame["rows", "place"]).shift()
    return frame


def _with_auxiliary(
    frame: pd.DataFrame, source: _Source, settings: Settings, main: _Source
) -> pd.DataFrame:
    """Add the auxiliary table's rows, using only the columns of the main table."""
    target = settings.auxiliary_target or settings.target
    current = source.table.column(settings.current) if settings.current else None
    own = {"target": target, "current": current, "exclude": (), "lag": ()}
    rows, _ = source.rows(source.resolve(settings.model_copy(update=own)))
    ours, theirs = list(frame["rows", "place"].unique()), list(rows["place"].unique())
    pairs = zip(theirs, match_codes(theirs, ours).positions, strict=True)
    rows["place"] = rows["place"].map({name: ours[at] if at >= 0 else name for name, at in pairs})
    parts = {
        "rows": rows.assign(label=rows["place"], upcoming=False, auxiliary=True),
        "indicators": source.indicators(list(_part(frame, "indicators").columns)),
        "groups": source.text(list(_part(frame, "groups").columns)),
    }
    if absent := [name for name in parts["indicators"] if not source.table.column(str(name))]:
        source.report(f"It lacks {listing(absent)}, read as empty.", severity="warning")
    main.problems += source.problems
    added = _lagged(pd.concat(parts, axis=1), settings.lag)
    known = pd.MultiIndex.from_frame(added[_KEYS]).isin(pd.MultiIndex.from_frame(frame[_KEYS]))
    return pd.concat([frame, added[~known]], ignore_index=True)


def _check_panel(panel: Panel) -> Iterator[Problem]:
    settings, rows = panel.settings, panel.rows[panel.scored]
    file = settings.table.name
    places = rows["place"].nunique()
    if places < MIN_PLACES or len(rows) < _MIN_ROWS:
        yield Problem(
            f"{settings.target} is known in {len(rows):,} rows of {places:,} places.",
            f"A forecast can be tested on {_MIN_ROWS} rows of {MIN_PLACES} places or more.",
            file,
        )
        return
    if rows["target"].nunique() == 1:
        yield Problem(f"{settings.target} never varies.", "Choose another target.", file)
        return
    if len(rows) * settings.repeats > _MAX_TESTED_ROWS:
        yield Problem(
            f"{settings.repeats} repeats of {len(rows):,} rows are more than the limit of "
            f"{_MAX_TESTED_ROWS:,} tested rows.",
            f"Ask for {_MAX_TESTED_ROWS // len(rows)} repeats or fewer.",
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
    """Refuse an indicator that copies the target, in people or per head: it would fake skill."""
    settings, target = panel.settings, rows["target"]
    indicators = panel.indicators[panel.scored]
    indicators = indicators.loc[:, (indicators.count() >= _MIN_ROWS) & (indicators.std() > 0)]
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
    """Refuse a target of the row's own year, which the row's population already reflects."""
    settings, rows = panel.settings, panel.rows[panel.rows["observed"] == panel.rows["year"]]
    size = rows["population"]
    changes = {
        "target": rows["target"],
        "past": size - of_other_year(rows, "population", -1),
        "coming": of_other_year(rows, "population", 1) - size,
    }
    rates = pd.DataFrame(changes).div(size, axis=0)[~rows["auxiliary"]].dropna()
    if len(rates) < _MIN_ROWS:
        return
    past, coming = rates.corr("spearman")["target"][["past", "coming"]]
    if past > max(0.5, coming + 0.05 + 1.5 / len(rates) ** 0.5):
        yield Problem(
            f"{settings.target} looks like the migration of the row's own year, not the next: it "
            f"follows the past year's change in population (correlation {past:.2f}) more than the "
            f"coming year's ({coming:.2f}).",
            "Give that column as both the target and the current migration. Each "
            "row's target is then taken from the next year's row.",
            settings.table.name,
            setting="current",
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

"""A control file's numbers by zone and year, before they meet the sample or the crosswalk."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, coded, group_rows, groups_in_order
from popsynth.core.geography import YEAR, tidied
from popsynth.core.names import named, normalize_label, normalize_name
from popsynth.core.pool import codes
from popsynth.core.schema import MISSING_LABELS, Unit, shown
from popsynth.core.zone_codes import in_one_spelling
from popsynth.errors import APPEND, InputError, Problem, Remedy, listing, raise_errors
from popsynth.inputs.controls.source import Source
from popsynth.inputs.crosswalk import columns_named
from popsynth.tables.layout import SEVERAL
from popsynth.tables.limits import LARGEST
from popsynth.tables.marginals import Marginals
from popsynth.tables.read import PlainTable
from popsynth.tables.words import A_YEAR, HEADS, holds_years

CELL = "cell"
_ROUNDED_CODE = re.compile(r"\d[.,]\d+E\+\d+")
_ABOUT_PEOPLE = re.compile(r"pop|person|people|resident|inhabit|einwohner|bevölk", re.IGNORECASE)
_UNITS: dict[Unit, re.Pattern[str]] = {
    "households": re.compile(r"(tot(al)?|num)?(households?|hhs?)(total)?"),
    "persons": re.compile(r"(tot(al)?|num)?(pop(ulation)?|persons?|people|residents)(total)?"),
}
_MAX_YEARS_UNASKED = 12
SEEMS_SHARES = "Each of its zones adds up to 100 or to 1, so it seems to hold shares, not counts."
_SMALL_REST = 0.03


@dataclass(frozen=True, eq=False)
class RawControl:
    """The values of one control file that are used, without its totals."""

    source: Source
    rows: pd.DataFrame
    """One row a zone and year: `zone`, the zone's other names, and `year`, where there are any."""
    zone: str | None
    year: str | None
    row: Ints
    """Each value's row."""
    labels: pd.DataFrame
    """Each value's label in every other column."""
    values: Floats
    place: Callable[[int], str]
    totals: Floats | None = None
    """Each row's total as the file states it."""
    about: str = ""
    """The table's title and the labels that are the same throughout."""
    title: str = ""
    unit: Unit | None = None
    """What the file says that it counts, as in a column headed `households`."""
    parts: tuple[str, ...] = ()
    """The columns of `rows` that place a zone, widest first: its state, its county, itself."""
    is_joined: bool = False
    """Whether `zone` was made of those columns."""
    is_percent: bool = False
    """Whether the file gives its values with % signs."""
    says_counts: bool = False
    """Whether they are whole numbers under the heading `count`."""
    variable: str = ""
    """The attribute that the file says it is about."""
    unused: tuple[str, ...] = ()
    """What else the file holds, in words."""

    @property
    def subject(self) -> tuple[object, ...]:
        """What it counts, which the files of one table for different areas or years share."""
        own, names = self.source.settings, sorted(map(normalize_name, self.labels.columns))
        heads = self.labels[HEADS].cat.categories.tolist() if HEADS in self.labels else []
        undated = [A_YEAR.sub("", normalize_name(head)) for head in heads]
        what = sorted([*undated, *(cell.label for cell in own.cells)])
        unit = own.counts or self.unit or (not names and self.is_about_people)
        return (*names, *what, unit, own.where, own.sum_of, own.mean_of)

    @property
    def is_about_people(self) -> bool:
        return bool(_ABOUT_PEOPLE.search(f"{self.source.name} {self.about}"))

    @property
    def years(self) -> list[str]:
        return self.rows[self.year].cat.categories.tolist() if self.year else []

    def in_year(self, year: object) -> "RawControl":
        column = pd.Categorical([str(year)] * len(self.rows))
        return replace(self, rows=self.rows.assign(**{YEAR: column}), year=YEAR)

    def only_year(self, year: str) -> "RawControl":
        """Return one of its years as a table that has no years."""
        assert self.year is not None
        rows = np.flatnonzero(self.rows[self.year] == year)
        entries = np.flatnonzero(np.isin(self.row, rows))
        return replace(
            self,
            rows=tidied(self.rows.take(rows).drop(columns=self.year)),
            year=None,
            row=np.searchsorted(rows, self.row[entries]),
            labels=tidied(self.labels.take(entries)),
            values=self.values[entries],
            place=lambda entry: self.place(int(entries[entry])),
            totals=None if self.totals is None else self.totals[rows],
        )

    def place_of(self, column: str, label: str) -> str:
        """Say where in the file a label first stands."""
        if column in self.labels:
            return self.place(int(np.argmax(self.labels[column] == label)))
        return self.place(int(np.argmax((self.rows[column] == label).to_numpy()[self.row])))


def unit_named(word: str) -> Unit | None:
    return next((unit for unit in _UNITS if _UNITS[unit].fullmatch(normalize_name(word))), None)


def questions(source: Source, table: Marginals) -> list[Problem]:
    """Return the reader's questions, with answers that change the study."""
    section = "controls", source.number, "layout"
    found = []
    for asked in table.questions:
        answers = [answer.under(*section) for answer in asked.remedies]
        if asked.setting == SEVERAL:
            answers.insert(0, all_tables(source, asked.remedies))
        setting = asked.setting or "controls.layout"
        found.append(replace(asked, setting=setting, remedies=tuple(answers)))
    return found


def all_tables(source: Source, tables: Sequence[Remedy]) -> Remedy:
    """Offer to use every table of a file: this entry gets the first, and new entries the rest."""
    first, *others = (
        {"name": f"{source.name} {own.label}", "layout": own.applied(source.settings.layout)}
        for own in tables
    )
    remedy = source.setting("Use both" if len(tables) == 2 else f"Use all {len(tables)}", **first)
    more = [source.settings.model_copy(update=own) for own in others]
    return Remedy(remedy.label, {**remedy.edits, ("controls", APPEND): more})


def from_marginals(source: Source, table: Marginals, problems: list[Problem]) -> RawControl:
    """Take the numbers of a table as the reader found it, except what the study leaves out."""
    if table.zone:
        zones = in_one_spelling(table.labels[table.zone])
        table = replace(table, labels=table.labels.assign(**{table.zone: zones}))
    columns = set(map(normalize_name, table.labels.columns))
    if unknown := [n for n in source.settings.attributes if normalize_name(n) not in columns]:
        cause = f"The study has settings for {listing(unknown)}, which the table does not have."
        remedy = f"It has {listing(table.labels.columns)}."
        problems.append(source.problem(cause, remedy, severity="warning"))
    wanted = _wanted(source, table.labels, problems)
    entries = np.flatnonzero(wanted & ~table.is_total)
    if not len(entries):
        # A table of nothing but totals is a control on them.
        entries = np.flatnonzero(wanted & table.is_total.all())
    chosen = {normalize_name(name) for name in source.settings.attributes}
    free = (name for name in table.dimensions if normalize_name(name) not in chosen)
    year = next((name for name in free if holds_years(name, table.labels[name])), None)
    keys = [name for name in (table.zone, year) if name]
    other_names = [name for name, subject in table.details.items() if subject == table.zone]
    everyone, _ = group_rows([codes(table.labels[key]) for key in keys], len(wanted))
    row, first = groups_in_order([everyone[entries]], len(entries))
    units = filter(None, map(unit_named, table.fixed.values()))
    raw = RawControl(
        source,
        tidied(table.labels[[*keys, *other_names]].take(entries[first])),
        table.zone,
        year,
        row,
        tidied(table.labels[[name for name in table.dimensions if name != year]].take(entries)),
        table.values[entries],
        lambda entry: table.place(int(entries[entry])),
        about=" ".join([table.title, *(f"{k}={v};" for k, v in table.fixed.items())]),
        title=table.title,
        unit=None if source.measure else next(units, None),
        parts=table.parts,
        is_joined=table.is_joined,
        is_percent=table.is_percent,
        says_counts=table.is_tidy and not np.nansum(table.values % 1),
        variable=table.variable,
        unused=tuple(_unused(source, table)),
    )
    if np.isnan(raw.values).any():
        totals = _stated_totals(raw, table, everyone, everyone[entries[first]])
        raw = replace(raw, totals=totals)
    if table.is_percent and not (source.settings.mean_of or adds_up_to(100, row, raw.values)):
        cause = "It holds percentages, and they do not add up to 100 in each zone."
        raise InputError(source.problem(cause, "Give counts instead.", place=table.place(0)))
    return _checked(raw)


def _unused(source: Source, table: Marginals) -> Iterator[str]:
    def some(labels: Iterable[str]) -> str:
        return listing(dict.fromkeys(map(shown, labels)), most=2)

    if table.is_total.any() and not table.is_total.all():
        names = some(label for own in table.totals.values() for label in own)
        yield f"totals ({names})" if names else "totals"
    if table.left_out:
        yield f"figures that are no counts ({some(table.left_out)})"
    unread = [
        label
        for name, kept in source.settings.layout.keep.items()
        for label in table.choices[named(name, table.choices) or name]
        if not named(label, kept)
    ]
    if unread:
        yield f"other parts of the file ({some(unread)})"
    if left := list(chain(*source.settings.leave_out.values())):
        yield f"what the study leaves out ({some(left)})"


def from_columns(source: Source, table: PlainTable, problems: list[Problem]) -> RawControl:
    """Take the numbers of the cells that the study lists one by one."""
    settings = source.settings
    zone = settings.zone if settings.zone is not None else settings.level or table.frame.columns[0]
    names = columns_named(table, [*filter(None, [zone]), *(cell.column for cell in settings.cells)])
    keys, columns = (names[:1], names[1:]) if zone else ([], names)
    lines = np.flatnonzero(_wanted(source, table.frame[keys], problems))
    values = np.column_stack([table.numbers(column)[lines] for column in columns])
    row, first = groups_in_order([codes(table.frame[key])[lines] for key in keys], len(lines))
    errors = []
    if keys and len(repeats := np.setdiff1d(np.arange(len(lines)), first)):
        zones = table.frame[keys[0]].take(lines[repeats]).unique()
        cause = f"{keys[0]} {listing(zones)} came before."
        place = table.place(int(lines[repeats[0]]))
        errors.append(source.problem(cause, "Give each zone one row.", place=place))
    least = -np.inf if source.measure else 0
    for column, numbers in dict(zip(columns, values.T, strict=True)).items():
        text = table.frame[column].take(lines)
        if len(wrong := np.flatnonzero(~(numbers >= least) & ~text.isin(MISSING_LABELS))):
            cause = f'{column} is "{text.iloc[wrong[0]]}", which is not a count.'
            remedy = "Give a number of 0 or more, or leave it empty if it is unknown."
            places = listing((table.place(line) for line in lines[wrong].tolist()), most=5)
            errors.append(source.problem(cause, remedy, place=places))
    raise_errors(errors)
    width = len(columns)
    cells = coded(np.tile(np.arange(width), len(lines)), map(str, range(width)))
    raw = RawControl(
        source,
        tidied(table.frame[keys].take(lines[first])),
        keys[0] if keys else None,
        None,
        np.repeat(row, width),
        pd.DataFrame({CELL: cells}),
        values.ravel(),
        lambda entry: table.place(int(lines[entry // width])),
    )
    return _checked(raw)


def _checked(raw: RawControl) -> RawControl:
    """Refuse numbers and zones that cannot be used, and apply the study's year."""
    source = raw.source
    if not len(raw.values):
        remedy = "Leave less of it out, or remove the table."
        raise InputError(source.problem("The table has no counts.", remedy))
    if len(huge := np.flatnonzero(np.abs(raw.values) > LARGEST)):
        cause = f"It has {raw.values[huge[0]]:g}, and the limit is {LARGEST:,}."
        raise InputError(source.problem(cause, "Correct it.", place=raw.place(int(huge[0]))))
    zones = raw.rows[raw.zone].cat.categories.tolist() if raw.zone else []
    if raw.zone and (rounded := next(filter(_ROUNDED_CODE.fullmatch, zones), None)):
        cause = f"{raw.zone} is {rounded}, a long code that a spreadsheet has rounded."
        remedy = "Use the file as it was downloaded, or format the column as text."
        raise InputError(source.problem(cause, remedy, place=raw.place_of(raw.zone, rounded)))
    if raw.zone and "" in zones:
        drop = source.leaving_out("Leave out rows with no zone", raw.zone, [""])
        cause, place = f"{raw.zone} is empty.", raw.place_of(raw.zone, "")
        raise InputError(source.problem(cause, "Give every row its zone.", drop, place=place))
    if source.settings.year is None:
        return raw
    if raw.year:
        cause = f"The study gives it one year, and it has several in {raw.year}."
        raise InputError(source.problem(cause, "", source.setting("Use the file's", year=None)))
    return raw.in_year(source.settings.year)


def _wanted(source: Source, labels: pd.DataFrame, problems: list[Problem]) -> Bools:
    wanted = np.ones(len(labels), bool)
    for name, left in source.settings.leave_out.items():
        keys = set(map(normalize_label, left))
        for column in (n for n in labels.columns if normalize_name(n) == normalize_name(name)):
            categories = labels[column].cat.categories
            out = np.array([normalize_label(label) in keys for label in categories], bool)
            if out.any():
                wanted &= ~out[codes(labels[column])]
                names = listing(f'"{label}"' for label in categories[out])
                cause = f"As the study asks, {column} {names} is left out."
                problems.append(source.note(cause))
    return wanted


def _stated_totals(raw: RawControl, table: Marginals, groups: Ints, used: Ints) -> Floats | None:
    """Return each row's stated total, if the rows with no unknown cell add up to theirs."""
    largest = np.full(groups.max() + 1, np.nan)
    np.fmax.at(largest, groups[table.is_total], table.values[table.is_total])
    totals, sums = largest[used], np.bincount(raw.row, raw.values)
    checked = ~np.isnan(totals + sums)
    return totals if checked.any() and np.allclose(totals[checked], sums[checked], 0.02) else None


def with_target_years(table: Marginals) -> Marginals:
    """Take all the years of a tidy table that has few. For a long series the question stays."""
    if not table.questions or table.is_wide:
        return table
    few = {
        name
        for name in table.dimensions
        if holds_years(name, table.labels[name]) and len(table.choices[name]) <= _MAX_YEARS_UNASKED
    }
    still_open = (
        question
        for question in table.questions
        if not any(("keep", name) in question.remedies[0].edits for name in few)
    )
    return replace(table, questions=tuple(still_open))


def with_file_years(tables: Sequence[RawControl], problems: list[Problem]) -> list[RawControl]:
    """Date the files of one table for different years, by a year in their titles or names."""
    stated = {year for table in tables for year in table.years}

    def shape(table: RawControl) -> tuple[str, ...]:
        name = "" if A_YEAR.search(table.about) else A_YEAR.sub("", table.source.name)
        columns = sorted(map(normalize_name, table.labels.columns))
        return name, normalize_name(table.zone or ""), *columns

    years = {
        table: found[0]
        for table in tables
        if not table.year and (found := A_YEAR.findall(f"{table.about} {table.source.name}"))
    }
    dated = {
        table: table.in_year(year)
        for table, year in years.items()
        if year in stated or any(shape(table) == shape(o) and year != years[o] for o in years)
    }
    problems += (own.source.note(f"It was taken as the table of {years[own]}.") for own in dated)
    return [dated.get(table, table) for table in tables]


def add_up_as_shares(rows: Ints, values: Floats, *, exactly: bool = False) -> bool:
    """Tell whether every row adds up to 1, or every row to 100."""
    return any(adds_up_to(whole, rows, values, exactly=exactly) for whole in (1, 100))


def adds_up_to(whole: int, rows: Ints, values: Floats, *, exactly: bool = False) -> bool:
    """Tell whether each row adds up to `whole`, but for rounding and (unless `exactly`) a rest.

    Rows of zeros and rows with an unknown value do not count.
    """
    sums, cells = np.bincount(rows, values), np.bincount(rows).max(initial=0)
    sums, values = sums[sums > 0], values[~np.isnan(values)]
    if not len(sums) or sums.max() > 1.5 * whole:
        return False
    step = next((10.0**-n for n in range(3) if np.allclose(values, values.round(n))), 1e-3)
    # The rounding errors of many cells mostly cancel: this is over four standard deviations.
    rounding = step * min(cells / 2, 1.2 * cells**0.5) + 1e-6
    least = whole - max(rounding, 0 if exactly else _SMALL_REST * whole)
    return bool(rounding < whole / 2 and least <= sums.min() and sums.max() <= whole + rounding)

"""Decides which cells are totals or subtotals.

A total is what a label, an outline, nested codes or the crosswalk say is one, or the exact sum of
all the rest. Any other sum is at most a question. A known zone or category is never a total.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints, group_rows
from popsynth.core.words import SEXES, TOTAL, bare_words
from popsynth.errors import Problem, listing
from popsynth.tables import numbers, words
from popsynth.tables.layout import Layout, question, several
from popsynth.tables.marginals import nesting
from popsynth.tables.marginals.dimension import COLUMN, SECTION, Dimension, TableAxis
from popsynth.tables.marginals.grid import DASH
from popsynth.tables.marginals.known import Known
from popsynth.tables.marginals.pieces import CountCells
from popsynth.tables.marginals.sums import DOUBTFUL, SURE, Sums

_MAX_SUMMED, _MAX_SUMMED_TIDY = 300_000, 1_000
"""Among more labels than this, subtotals are sought only if some label sounds like one."""
_MAX_BROKEN_DOWN = 5
_LARGE = 200
"""A count this large is hardly ever an exact sum by chance."""
_FEW = 4
"""Up to this many labels may add up to another by chance, or by design."""


@dataclass(eq=False)
class TotalSearch:
    """The search for totals on one axis. Labels are numbered as in `TableAxis.codes`."""

    axis: TableAxis
    lines: Floats
    """Labels x some lines, NaN where suppressed."""
    is_zone: bool
    is_tidy: bool
    """In a tidy table, only sums far beyond chance raise a question about an ordinary label."""
    declared: frozenset[str]
    known: Known
    problems: list[Problem]

    def __post_init__(self) -> None:
        axis = self.axis
        self.counts = np.nan_to_num(self.lines)
        self._sizes = self.counts.sum(axis=1)
        self._labels = axis.main.labels.categories[axis.of(axis.main)].tolist()
        self._listed, wider = self._in_study()
        self._named = axis.worded(TOTAL.are) | axis.among(self.declared)
        if self.is_zone:
            self._named |= axis.worded(words.WHOLE_AREA.are)
        self._named &= ~self._listed
        self._worded = (self._named | axis.worded(TOTAL.within)) & ~self._listed
        self._parents = axis.among({label for own in axis.dimensions for label in own.parents})
        self._parents |= wider

    def _in_study(self) -> tuple[Bools, Bools]:
        """Mark the labels that are known zones or categories, and those that are wider zones."""
        axis, nobody = self.axis, np.zeros(len(self._labels), bool)
        if not self.is_zone:
            owners = self.known.owners(axis.main.labels.categories)
            return axis.among(owners) & ~nesting.by_words(self._labels), nobody
        best = nobody, nobody
        for own in (own for own in axis.dimensions if own.size == axis.main.size):
            inside, wider = self.known.find_zones(own.labels.categories.tolist(), own.name)
            if inside.sum() > best[0].sum():
                best = inside[axis.of(own)], wider[axis.of(own)]
        return best

    def find(self) -> tuple[Bools, int | None]:
        """Mark the labels that are totals, and return the grand total's too, if there is one."""
        if not self.counts.size:
            return self._named, None
        nested = self._nested()
        said = (self._hinted() | nested) & ~self._listed
        is_few = len(said) <= (_MAX_SUMMED_TIDY if self.is_tidy else _MAX_SUMMED)
        sums = Sums(self.lines, said, self._listed, subtotals=is_few or bool(self._worded.any()))
        is_total = self._marks(sums, said) | nested
        unsaid = {label: parts for label, parts in sums.parts.items() if not is_total[label]}
        if len(sums.tops) > 1 and not self.is_tidy:
            leaves = np.setdiff1d(np.flatnonzero(~is_total), list(unsaid))
            unsaid |= sums.far_totals(leaves)
            is_total[[label for label in unsaid if said[label]]] = True
        if not self._listed.all() and (tiles := sums.tiling(np.flatnonzero(~is_total))):
            unsaid = {label: parts for label, parts in tiles.items() if not self._listed[label]}
        whole = self._whole(sums, is_total)
        if (top := self._exact_whole(sums, is_total, unsaid, whole)) is not None:
            is_total[top], whole = True, top
        if self._ask_breakdown(sums, is_total, unsaid):
            return is_total, None
        if whole is not None and self._is_settled_by(whole, sums, is_total, list(unsaid)):
            return is_total, whole
        if not self._ask_unsaid(sums, is_total, unsaid):
            if whole is not None:
                self._check_whole(sums, is_total, whole)
            if not self.is_tidy and sums.tops != [whole]:
                self._check_rest(is_total, has_whole=whole is not None)
        return is_total, whole

    def _hinted(self) -> Bools:
        """Mark the labels whose words or place say that they may be totals."""
        ends = [":"] if self.is_tidy and self.is_zone else [":", ""]
        hinted = self.axis.worded(words.PERHAPS_TOTAL.within, lambda label: label[-1:] in ends)
        if not self.is_zone:
            hinted |= nesting.by_words(self._labels)
        return hinted | self._worded | self._parents

    def _nested(self) -> Bools:
        found = np.zeros(len(self._labels), bool)
        for own in (own for own in self.axis.dimensions if own.size == len(found)):
            found |= nesting.by_codes(own.labels.categories[self.axis.of(own)].tolist(), self.lines)
        return found & ~self._listed

    def _marks(self, sums: Sums, said: Bools) -> Bools:
        """Mark the labels that are `said` to be totals, unless the sums deny it."""
        counts, sizes = self.counts, self._sizes
        is_total: Bools = self._named & self._could_be_total()
        if self._named.sum() == 1:
            is_total &= (sizes == 0) | (sizes >= 0.98 * sizes.max())
        is_total[[label for label in sums.parts if said[label]]] = True
        # The parts of a lone `Total population` may have been cut from the file.
        if len(lone := np.flatnonzero(self._worded)) == 1 and not is_total.any():
            rest = counts.sum(axis=0) - counts[lone[0]]
            is_total[lone] = np.mean(counts[lone[0]] >= 0.98 * rest) >= 0.9
        is_total |= self.axis.worded(words.PART.within) | (self._parents & (sizes == 0))
        return is_total

    def _exact_whole(
        self, sums: Sums, is_total: Bools, unsaid: dict[int, list[int]], whole: int | None
    ) -> int | None:
        """Return the largest label if it is the exact sum of all the rest, beyond chance."""
        top = int(self._sizes.argmax())
        if whole is not None or is_total[top] or self._listed[top]:
            return None
        counted = np.setdiff1d(np.flatnonzero(~is_total), [top])
        for rest in (counted, np.setdiff1d(counted, list(unsaid))):
            if len(rest) > 1 and sums.is_exact(top, rest):
                is_odd = len(rest) > _FEW and not nesting.are_plain_codes(self._labels)[top]
                if (is_odd and self._sizes[top] >= _LARGE) or sums.bits(top, list(rest)) >= SURE:
                    return top
                if is_odd:
                    sums.doubtful.add(top)
        return None

    def _is_settled_by(self, whole: int, sums: Sums, is_total: Bools, unsaid: list[int]) -> bool:
        """Tell whether the rest make up the grand total. Mark `unsaid` if they must go for that."""
        counted = np.flatnonzero(~is_total)
        for rest in (counted, np.setdiff1d(counted, unsaid)):
            if len(rest) and sums.is_exact(whole, rest):
                is_total[np.setdiff1d(counted, rest)] = True
                return True
        return False

    def _ask_unsaid(self, sums: Sums, is_total: Bools, unsaid: dict[int, list[int]]) -> bool:
        """Ask about the labels that equal the sum of others, though nothing says that they do."""
        unsaid = {label: parts for label, parts in unsaid.items() if not is_total[label]}
        weak = [label for label in sums.doubtful if not (is_total[label] or self._listed[label])]
        could_be = self._could_be_total() & (self._sizes > 0) & ~is_total
        worded = np.flatnonzero(self._worded & could_be & self.is_zone)
        if not (unsaid or weak or len(worded)):
            return False
        is_plain, top = nesting.are_plain_codes(self._labels), int(self._sizes.argmax())
        weak = [n for n in weak if not is_plain[n] or (self.is_zone and n in sums.likely)]
        if self.is_tidy or is_plain[list(unsaid)].all():
            exact = {label: own for label, own in unsaid.items() if sums.is_exact(label, own)}
            summed = sum(map(len, unsaid.values()))
            is_telling = sum(map(len, exact.values())) > _FEW * (self.is_tidy and not self.is_zone)
            is_telling |= summed > max(_FEW, len(is_plain) / 2) or not is_plain[list(exact)].all()
            unsaid = unsaid if is_telling else {}
        if self.is_tidy:
            rest = np.setdiff1d(np.flatnonzero(~is_total), [top]).tolist()
            is_odd = len(rest) > _FEW or is_plain[rest].all()
            is_whole = is_odd and (sums.is_exact(top, rest) or sums.bits(top, rest) >= DOUBTFUL)
            is_sum = {top: is_whole} | dict.fromkeys(sums.exact, self.is_zone or is_whole)
            weak = weak if unsaid else [label for label in weak if is_sum.get(label)]
        doubted = np.array(sorted({*unsaid, *weak, *worded}), int)
        self._ask(is_total, doubted, "may be a total of other labels")
        return len(doubted) > 0

    def _ask_breakdown(self, sums: Sums, is_total: Bools, unsaid: Iterable[int]) -> bool:
        """Ask which to read, if a total is broken down twice: by size and then by income."""
        has_sections = any(own.source == SECTION for own in self.axis.dimensions)
        if self.is_zone or self.is_tidy or has_sections:
            return False
        is_total = is_total | np.isin(np.arange(len(is_total)), list(unsaid))
        totals = np.flatnonzero(is_total)
        for total in totals[np.argsort(-self._sizes[totals])][:_MAX_BROKEN_DOWN].tolist():
            runs, rest = [], np.flatnonzero(~is_total)
            while run := sums.run_making(total, rest):
                runs.append(run)
                rest = np.setdiff1d(rest, run)
            if len(runs) > 1:
                answers = {
                    self._quoted(run): {"keep": {self.axis.main.name: self.axis.names(run)}}
                    for run in sorted(runs)
                }
                text = f"{self._quoted([total])} is broken down in {len(runs)} ways."
                self.problems.append(several(text, answers))
                return True
        return False

    def _could_be_total(self) -> Bools:
        """Mark the labels that are as large as a neighbour, as any total must be."""
        sizes = np.concatenate([[np.inf], self._sizes, [np.inf]])
        could: Bools = (self._sizes == 0) | (self._sizes >= np.minimum(sizes[:-2], sizes[2:]))
        return could

    def _whole(self, sums: Sums, is_total: Bools) -> int | None:
        """Return the grand total, if just one label can be it."""
        tops = np.intersect1d(sums.tops, np.flatnonzero(is_total & (self._sizes > 0))).tolist()
        for kind in (self._named, self._worded):
            if wholes := [top for top in tops if kind[top]]:
                return wholes[0] if len(wholes) == 1 else None
        return tops[0] if tops == sums.tops and len(tops) == 1 else None

    def _check_whole(self, sums: Sums, is_total: Bools, whole: int) -> None:
        """Report it if the counted labels do not add up to the grand total."""
        given = self.counts[whole] > 0
        total, rest = self.counts[whole, given], self.counts[~is_total].sum(axis=0)[given]
        slack = sums.slack(total, int((~is_total).sum())) + 0.01 * total
        share = f"{rest.sum() / total.sum():.0%} of {self._quoted([whole])}"
        cause = f"The other labels in {self.axis.main.name} add up to {share}"
        if np.mean(rest < total - slack) > 0.5:
            self.problems.append(Problem(f"{cause}.", severity="note"))
        elif np.mean(rest > total + slack) < 0.5:
            return
        elif whole in sums.parts and not self.is_zone:
            self._set_aside(sums, is_total, whole)
        elif self.is_tidy or whole in sums.parts:
            remedy = "Check that none of them is a subtotal."
            self.problems.append(Problem(f"{cause}.", remedy, severity="warning"))
        else:
            answers = {"No other label is a total": self._answer(is_total)}
            text = f"{cause}, so some may overlap. Which are totals?"
            self.problems.append(question(text, answers))

    def _set_aside(self, sums: Sums, is_total: Bools, whole: int) -> None:
        """Set aside, or ask about, labels that overlap those that make up the grand total."""
        inside = sums.below([whole])
        outside = np.setdiff1d(np.arange(len(is_total)), inside)
        sections = [self.axis.of(own) for own in self.axis.dimensions if own.source == SECTION]
        apart = any(not np.isin(own[outside], own[inside[1:]]).any() for own in sections)
        if (self.counts[outside] > self.counts[whole]).any() or not (apart or self._named[whole]):
            return
        is_total[inside] = [label in sums.parts for label in inside]
        overlap = f"overlap the labels that add up to {self._quoted([whole])}"
        if apart:
            self.problems.append(Problem(f"{self._quoted(outside)} {overlap}.", severity="note"))
        else:
            self._ask(is_total, outside[~is_total[outside]], f"may {overlap}")
        is_total[outside] = True

    def _check_rest(self, is_total: Bools, *, has_whole: bool) -> None:
        """Ask about the labels that look like totals, though no sum proves it."""
        doubtful = self._parents & self._could_be_total()
        # Columns such as `total_population` and `total_jobs` are counts of different things.
        worded = self._worded if self.is_zone or self.axis.main.source != COLUMN else self._named
        doubtful |= worded & self._could_be_total() & (self._sizes > 0)
        self._ask(is_total, np.flatnonzero(doubtful & ~is_total), "may be a total of other labels")
        zones = np.flatnonzero(~is_total)
        if self.is_zone and not has_whole and len(zones) > 4:
            # A country may head a list of only some of its towns, or of regions and towns.
            ends, share = zones[[0, -1]], 0.24 if len(zones) > 16 else 0.5
            large = (self.counts[ends] >= share * self.counts[zones].sum(axis=0)).all(axis=1)
            large &= ~(self._listed | nesting.are_plain_codes(self._labels))[ends]
            self._ask(is_total, ends[large], "is larger than many other zones together")

    def _ask(self, is_total: Bools, labels: Ints, doubt: str) -> None:
        if len(labels):
            marked = is_total.copy()
            marked[labels] = True
            answers = {
                "No: it is a total or an overlap": self._answer(marked),
                "Yes: count it": self._answer(is_total),
            }
            text = f"{self._quoted(labels)} {doubt}. Is it to be counted?"
            self.problems.append(question(text, answers))

    def _answer(self, is_total: Bools) -> dict[str, object]:
        return {"totals": {self.axis.main.name: self.axis.names(np.flatnonzero(is_total))}}

    def _quoted(self, labels: Ints | list[int]) -> str:
        return listing((f'"{name}"' for name in self.axis.names(labels)), most=3)


def mark_totals(
    cells: CountCells,
    values: Floats,
    axes: list[TableAxis],
    zone: Dimension | None,
    layout: Layout,
    is_tidy: bool,
    known: Known,
    problems: list[Problem],
) -> tuple[Bools, dict[str, list[str]]]:
    """Mark the cells that are totals, and list their labels. Set proven dashes to zero."""
    dashes = numbers.matches(cells.text.labels, DASH)[cells.text.codes]
    labels, is_parent = _of_a_sex(cells, layout)
    is_parent |= _parents(axes, np.where(is_parent, 0, values))
    summed = np.where(dashes | is_parent, 0, values)
    is_total, proofs = is_parent.copy(), []
    for axis in axes:
        if given := [own for own in axis.dimensions if own.name in layout.totals]:
            for own in given:
                is_total |= own.where(own.labels.categories.isin(layout.totals[own.name]))
                labels[own.name] = layout.totals[own.name]
        elif not axis.main.is_time:
            declared, is_zone = cells.sheets[0].totals, zone in axis.dimensions
            totals = TotalSearch(
                axis, axis.counts(summed), is_zone, is_tidy, declared, known, problems
            )
            marked, whole = totals.find()
            is_total |= marked[axis.codes]
            found = [*labels.get(axis.main.name, []), *axis.names(np.flatnonzero(marked))]
            labels[axis.main.name] = list(dict.fromkeys(found))
            if whole is not None and dashes.any():
                proofs += _add_up(axis, summed, marked, whole, dashes)
    if dashes.any():
        dash = layout.dash or ("zero" if proofs and all(proofs) else None)
        values[dashes & (dash == "zero")] = 0
        if dash is None and (not cells.is_wide or _shares_row(cells, dashes, values)):
            answers = {"Zero": {"dash": "zero"}, "Unknown": {"dash": "unknown"}}
            place = cells.place(int(dashes.argmax()))
            problems.append(question(f"Does a dash, as in {place}, mean zero or unknown?", answers))
    return is_total, {name: own for name, own in labels.items() if own}


def _of_a_sex(cells: CountCells, layout: Layout) -> tuple[dict[str, list[str]], Bools]:
    """Find totals such as `All men` among the ages, in a table that also has a sex dimension."""
    dimensions, labels, found = cells.dimensions, {}, np.zeros(len(cells), bool)
    others = [own for own in dimensions if not own.is_sex and own.name not in layout.totals]
    for own in others if any(own.is_sex for own in dimensions) else ():
        names = own.labels.categories.tolist() if own.size <= _MAX_SUMMED_TIDY else []
        parts = (sorted(bare_words(name).split(), key=SEXES.are) for name in names)
        chosen = [
            len(two) == 2
            and SEXES.are(two[1])
            and (TOTAL.are(two[0]) or words.PERHAPS_TOTAL.are(two[0]))
            for two in parts
        ]
        if any(chosen) and not all(chosen):
            labels[own.name], found = list(compress(names, chosen)), found | own.where(chosen)
    return labels, found


def _add_up(
    axis: TableAxis, values: Floats, marked: Bools, whole: int, dashes: Bools
) -> list[bool]:
    """Tell, for each line with a dash in it, whether it adds up with the dash as zero."""
    is_part = ~marked[axis.codes]
    parts = np.bincount(axis.lines, np.where(is_part, values, 0))
    total = np.bincount(axis.lines, np.where(axis.codes == whole, values, 0))
    lines = (np.bincount(axis.lines, dashes & is_part) > 0) & (total > 0) & ~np.isnan(parts)
    return list(np.isclose(parts, total)[lines])


def _shares_row(cells: CountCells, dashes: Bools, values: Floats) -> bool:
    """Whether some dash stands beside a number. A row of nothing else is a zone with no data."""
    rows = cells.places[:, 0].astype(np.int64) << 32 | cells.places[:, 1]
    return bool(np.isin(rows[dashes], rows[~np.isnan(values)]).any())


def _parents(axes: list[TableAxis], values: Floats) -> Bools:
    """Mark the cells whose blank label stands for the sum over all labels of that dimension."""
    dimensions = [own for axis in axes for own in axis.dimensions]
    gapped = [own for own in dimensions if own.blank.any() and own.source != SECTION]
    found = np.zeros(len(values), bool)
    if not gapped:
        return found
    patterns, examples = group_rows((own.blank.astype(np.int8) for own in gapped), len(values))
    for pattern, example in enumerate(examples):
        if not (blank := [own for own in gapped if own.blank[example]]):
            continue
        groups, _ = group_rows((own.codes for own in dimensions if own not in blank), len(values))
        is_outline = all(own.is_level for own in blank)
        children = (np.any if is_outline else np.all)([~own.blank for own in blank], axis=0)
        sums = np.bincount(groups, np.nan_to_num(values) * children)[groups]
        cells = (patterns == pattern) & (np.bincount(groups, children)[groups] > 0)
        known = cells & (values > 0)
        agree = np.abs(values - sums)[known] <= 0.02 * values[known] + 1
        if is_outline or (known.any() and agree.mean() >= 0.8):
            found |= cells
        is_whole = all(any(axis.dimensions == [own] for axis in axes) for own in blank)
        for axis in axes if is_whole and not is_outline else []:
            # A pivot table writes `North Total` in one column and leaves the next ones blank.
            if not any(own in blank for own in axis.dimensions):
                found |= (patterns == pattern) & axis.worded(TOTAL.within)[axis.codes]
    return found

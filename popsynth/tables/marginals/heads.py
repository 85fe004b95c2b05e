"""Makes dimensions of a table's column heads, splitting those that say several things."""

import math
import re
from collections import Counter

from popsynth.core.words import SEXES, TOTAL
from popsynth.tables import words
from popsynth.tables.marginals.blocks import Block
from popsynth.tables.marginals.dimension import COLUMN, Dimension, categorical
from popsynth.tables.marginals.grid import spread

Parts = list[tuple[str, list[str]]]
"""The name and the labels of each of several dimensions."""

_BREAK = r"(?:[ _,:;/(-]+|(?<=\D)(?=\d)|(?<=[\d+])(?=\D)|(?<=[a-z])(?=[A-Z]))"
_ENDS = (rf"(?P<sex>{{}}){_BREAK}(?P<rest>.+)", rf"(?P<rest>.+?){_BREAK}(?P<sex>{{}})\)?")
_BARE_BAND = re.compile(r"(?i)(under|lt|<)?[ _]?(\d{1,3})([\d _+-]|to|plus|over|p)*")
_YEAR = re.compile(r"(?<![^\W_]|[$£€.,-])((?:19|20)\d\d)(?![^\W_]|[.,-])")


def column_dimensions(block: Block, header: list[int]) -> list[Dimension]:
    """Return the dimensions that label the columns of counts."""
    grid, roles = block.grid, block.roles
    if not header or roles.is_tidy:
        return []
    rows = dict(zip(header, spread(grid, header, roles.values), strict=True))
    for row in _code_rows(rows):
        del rows[row]
    dimensions = []
    for row, labels in rows.items():
        corner = " ".join(filter(None, (grid.text(row, column) for column in roles.labels)))
        # The corner names the rows, unless another corner below it does.
        lower = any(grid.kinds[below, roles.labels].any() for below in range(row + 1, block.first))
        name = corner if lower else corner.partition("\\")[2].strip()
        if any(labels):
            dimensions += _parts(Dimension(name, categorical(labels), COLUMN))
    return dimensions


def _code_rows(rows: dict[int, list[str]]) -> list[int]:
    """Return the header row of codes or column numbers, if the other rows say it in words."""
    for row, labels in rows.items():
        others = [own for other, own in rows.items() if other != row]
        coded = all(re.fullmatch(r"\S*\d\S*", label) for label in labels)
        distinct = len(set(labels)) == len(set(zip(*others, strict=True))) == len(labels) > 1
        if coded and distinct and not _YEAR.search(labels[0]):
            return [row]
    return []


def _parts(dimension: Dimension) -> list[Dimension]:
    labels = list(dimension.labels)
    if any("!!" in label for label in labels):
        return dimension.split([[part.strip() for part in label.split("!!")] for label in labels])
    if len(labels) > 1:
        if parts := _listed(labels) or _dated(labels):
            split = (Dimension(name, categorical(own), COLUMN) for name, own in parts)
            return [part for own in split for part in _parts(own)]
        if pairs := _crossed(labels) or _crossed(_without_stem(labels)):
            sexes, rest = dimension.split(pairs)
            rest.name = "age" * _are_ages(rest)
            return [sexes, rest]
    return [dimension]


def _listed(labels: list[str]) -> Parts:
    """Split heads that list items, such as `Sex: Male; Age: 0 to 4` or `Male/0 to 4`."""
    for separator in [";", "|", "/", *([" - "] if all(": " in label for label in labels) else [])]:
        items = [[item.strip() for item in label.split(separator)] for label in labels]
        if len({len(own) for own in items}) == 1 and len(items[0]) > 1:
            parts = [list(part) for part in zip(*items, strict=True)]
            if math.prod(len(set(part)) for part in parts) == len(set(labels)):
                return [_named(part) for part in parts if any(part)]
    return []


def _named(labels: list[str]) -> tuple[str, list[str]]:
    name = labels[0].partition(": ")[0]
    if all(label.startswith(f"{name}: ") for label in labels):
        return name.strip(), [label[len(name) + 2 :] for label in labels]
    return "", labels


def _dated(labels: list[str]) -> Parts:
    """Split heads such as `Men 2019 Population` into the year and the words on each side."""
    pieces = {label: [piece.strip(" ,()_") for piece in _YEAR.split(label)] for label in labels}
    dated = [own for own in pieces.values() if len(own) == 3]
    undated = [label for label, own in pieces.items() if len(own) != 3]
    years, rests = {own[1] for own in dated}, {(own[0], own[2]) for own in dated}
    if not dated or len(years) * len(rests) != len(dated):
        return []
    # `2020, 2030` and `hh_2020, hh_2030` are years as they stand.
    is_bare = rests == {("", "")} or (len(rests) == 1 and "_" in labels[0])
    if is_bare or not all(map(words.NO_COUNT.within, undated)):
        return []
    # A column such as `Change` goes with the words, and is left out later.
    pieces |= {label: [label, "", ""] if dated[0][0] else ["", "", label] for label in undated}
    parts = zip(*(pieces[label] for label in labels), strict=True)
    return [("", list(part)) for part in parts if any(part)]


def _crossed(labels: list[str]) -> list[tuple[str, str]]:
    """Split heads such as `male_0_4`, `M0_14` or `0-4 Both sexes` into a sex and the rest."""
    for pattern in _ENDS:
        splits = {label: _split_sex(label, pattern) for label in labels}
        rests = Counter(split[1] for split in splits.values() if split)
        pairs = {
            label: split if split and rests[split[1]] > 1 else _as_total(label)
            for label, split in splits.items()
        }
        found = {pair for pair in pairs.values() if pair}
        if len(found) == len(pairs) and sum(SEXES.are(sex) for sex, rest in found if rest) > 3:
            return [pair for label in labels if (pair := pairs[label])]
    return []


def _without_stem(labels: list[str]) -> list[str]:
    """Remove a word with which all labels begin, as `pop_m_0_4` and `pop_f_0_4` do."""
    stem = "".join(labels[0].partition("_")[:2])
    is_shared = all(label.startswith(stem) for label in labels)
    return [label.removeprefix(stem) for label in labels] if is_shared else labels


def _are_ages(dimension: Dimension) -> bool:
    """Tell whether the labels are bare numbers that run from childhood into old age."""
    labels = (own for own in dimension.labels.categories if own and not TOTAL.within(own))
    starts = [int(band[2]) if (band := _BARE_BAND.fullmatch(own)) else -1 for own in labels]
    return bool(starts) and 0 <= min(starts) <= 18 and 60 <= max(starts) <= 120


def _as_total(label: str) -> tuple[str, str] | None:
    """Split a head such as `Total` or `Total males` into its sex and an empty rest."""
    tokens = re.findall(r"[^\W_]+", label)
    sexes = [token for token in tokens if SEXES.are(token)]
    if TOTAL.within(label) or words.PERHAPS_TOTAL.within(label) or sexes == tokens:
        return "".join(sexes), ""
    return None


def _split_sex(label: str, pattern: str) -> tuple[str, str] | None:
    for word in (r"[^\W\d_]+ [^\W\d_]+", r"[^\W\d_]+?"):
        if found := re.fullmatch(pattern.format(word), label):
            sex = found["sex"]
            if any(kind.are(sex) for kind in (SEXES, TOTAL, words.PERHAPS_TOTAL)):
                return sex, found["rest"]
    return None

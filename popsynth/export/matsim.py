"""MATSim's population and households files, in which everyone is at home all day."""

import gzip
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from popsynth.arrays import Ints, starts_of
from popsynth.errors import Problem
from popsynth.export.homes import Homes
from popsynth.geography.shapes import ZoneShapes
from popsynth.pool import MISSING, codes
from popsynth.population import MEMBERS_PER_HOUSEHOLD, SLOTS_PER_ZONE, Population
from popsynth.progress import Progress

_BATCH_VALUES = 400_000
_SCHEMAS = "http://www.matsim.org/files/dtd"
_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'
_POPULATION = f'<!DOCTYPE population SYSTEM "{_SCHEMAS}/population_v6.dtd">\n<population>\n'
_HOUSEHOLDS = (
    f'<households xmlns="{_SCHEMAS}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    f'xsi:schemaLocation="{_SCHEMAS} {_SCHEMAS}/households_v1.0.xsd">\n'
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A code with a leading zero is text.
_CLASSES = {"Integer": r"0|-?[1-9][0-9]{0,8}", "Double": r"-?(0|[1-9][0-9]{0,8})(\.[0-9]+)?"}


def write_matsim(
    population: Population, folder: Path, shapes: ZoneShapes, crs: str | None, progress: Progress
) -> list[Problem]:
    pool = population.pool
    homes = Homes(shapes, population.counts.sum(axis=1) > 0, crs)
    code = homes.crs.to_string()
    heading = (
        f"<attributes>{_attribute('coordinateReferenceSystem', 'String', code)}</attributes>\n"
    )
    attributes = _Attributes()
    width = len(pool.attributes) + len(population.geography.levels) + 4
    step = max(int(_BATCH_VALUES / width / pool.sizes.mean()), 1)
    with ExitStack() as files:
        persons_file = files.enter_context(
            _document(folder / "population.xml.gz", _POPULATION + heading, "</population>\n")
        )
        if pool.has_households:
            households_file = files.enter_context(
                _document(folder / "households.xml.gz", _HOUSEHOLDS, "</households>\n")
            )
        for start in range(0, len(population.slots), step):
            progress.update(start / len(population.slots))
            households, persons = population.rows(
                np.arange(start, min(start + step, len(population.slots)))
            )
            ids = persons["person_id"].to_numpy()
            home_ids = ids if households is None else ids // MEMBERS_PER_HOUSEHOLD
            x, y = homes.of(home_ids, home_ids // SLOTS_PER_ZONE - 1)
            persons_file.write(_bytes(_persons(persons, x, y, attributes)))
            if households is not None:
                households_file.write(_bytes(_households(households, persons, attributes)))
    cause = f"Homes are random points in their {shapes.level}, in {code} ({homes.crs.name})."
    return [Problem(cause, severity="note")]


def _persons(persons: pd.DataFrame, x: Any, y: Any, attributes: "_Attributes") -> Any:
    household = []
    if "household_id" in persons:
        ids = _text(pa.array(persons["household_id"]))
        opening = '<attribute name="householdId" class="java.lang.String">'
        household.append(pc.fill_null(_joined(opening, ids, "</attribute>"), ""))
    return _joined(
        *('<person id="', _text(persons["person_id"].to_numpy()), '"><attributes>'),
        *household,
        *attributes.of(persons),
        '</attributes><plan selected="yes"><activity type="home" ',
        *('x="', _text(x), '" y="', _text(y), '"/></plan></person>\n'),
    )


def _households(households: pd.DataFrame, persons: pd.DataFrame, attributes: "_Attributes") -> Any:
    housed = persons[persons["household_id"].notna()]
    references = _joined('<personId refId="', _text(housed["person_id"].to_numpy()), '"/>')
    sizes: Ints = np.bincount(np.cumsum(housed["member"].to_numpy() == 1) - 1)
    members = pc.binary_join(pa.ListArray.from_arrays(starts_of(sizes), references), "")
    return _joined(
        *('<household id="', _text(households["household_id"].to_numpy()), '">'),
        *("<members>", members, "</members><attributes>"),
        *attributes.of(households.drop(columns="sample_id", errors="ignore")),
        "</attributes></household>\n",
    )


class _Attributes:
    """Each category's element is made once, and rows only pick among them."""

    def __init__(self) -> None:
        self._elements: dict[str, Any] = {}

    def of(self, frame: pd.DataFrame) -> Iterator[Any]:
        for name in frame.select_dtypes("category").columns:
            if name not in self._elements:
                labels = frame[name].cat.categories
                present = labels[labels != MISSING]
                kinds = (
                    kind for kind, form in _CLASSES.items() if present.str.fullmatch(form).all()
                )
                kind = next(kinds, "String")
                elements = [label and _attribute(name, kind, label) for label in labels]
                self._elements[name] = pa.array(elements, pa.string())
            yield self._elements[name].take(codes(frame[name]))


def _attribute(name: str, kind: str, value: str) -> str:
    element = (
        f'<attribute name={quoteattr(name)} class="java.lang.{kind}">{escape(value)}</attribute>'
    )
    return _NOT_XML.sub("\ufffd", element)


@contextmanager
def _document(path: Path, opening: str, closing: str) -> Iterator[gzip.GzipFile]:
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
        file.write((_DECLARATION + opening).encode())
        yield file
        file.write(closing.encode())


def _text(values: Any) -> Any:
    return pc.cast(values, pa.string())


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*parts, "")


def _bytes(texts: Any) -> Any:
    return pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "")[0].as_buffer()

"""MATSim's population and households files, in which everyone is at home all day.

The XML is put together from whole Arrow columns, since a state's is many gigabytes of text.
"""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from isal.igzip import IGzipFile

from popsynth.core.arrays import Ints, starts_of
from popsynth.core.ids import SLOTS_PER_ZONE
from popsynth.core.pool import codes
from popsynth.core.population import Population
from popsynth.core.schema import MISSING
from popsynth.errors import Problem
from popsynth.export.homes import HomePoints
from popsynth.inputs.zone_shapes import ZoneShapes
from popsynth.progress import Progress

_BATCH_VALUES = 600_000
_SCHEMAS = "http://www.matsim.org/files/dtd"
_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'
_POPULATION = f'<!DOCTYPE population SYSTEM "{_SCHEMAS}/population_v6.dtd">\n<population>\n'
_HOUSEHOLDS = (
    f'<households xmlns="{_SCHEMAS}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    f'xsi:schemaLocation="{_SCHEMAS} {_SCHEMAS}/households_v1.0.xsd">\n'
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# The labels that each Java class can hold, narrowest first. A code with a leading zero is text.
_CLASSES = {
    "Integer": r"0|-?[1-9][0-9]{0,8}",
    "Double": r"-?(0|[1-9][0-9]{0,8})(\.[0-9]+)?",
    "String": r"(?s).*",
    "Boolean": r"(?i)true|false",
}
# MATSim's PersonUtils casts these attributes, and fails on any other class.
_RESERVED = {"sex": "String", "age": "Integer", "income": "Double", "employed": "Boolean"}

Texts = Any
"""An Arrow array of strings."""
Elements = dict[str, Texts]
"""For each column, the XML element of each of its categories."""


def write_matsim(
    population: Population, folder: Path, shapes: ZoneShapes, crs: str | None, progress: Progress
) -> list[Problem]:
    pool, zones, slots = population.pool, population.geography.columns, len(population.slots)
    homes = HomePoints(shapes, population.counts.sum(axis=1) > 0, crs)
    code = homes.crs.to_string()
    system = f"<attributes>{_attribute('coordinateReferenceSystem', 'String', code)}</attributes>\n"
    of_zones = _elements(zones, dict.fromkeys(zones.columns, "String"))
    of_persons = of_zones | _elements(pool.persons, _RESERVED)
    of_households = of_zones | _elements(pool.households, {})
    step = max(int(_BATCH_VALUES / (len(of_persons | of_households) + 4) / pool.sizes.mean()), 1)
    with ExitStack() as files, ThreadPoolExecutor(1) as helper:
        persons_file = files.enter_context(
            _document(folder / "population.xml.gz", _POPULATION + system, "</population>\n")
        )
        if pool.has_households:
            households_file = files.enter_context(
                _document(folder / "households.xml.gz", _HOUSEHOLDS, "</households>\n")
            )
        for start in range(0, slots, step):
            progress.update(start / slots)
            positions = np.arange(start, min(start + step, slots))
            households, persons = population.rows(positions)
            texts = _persons(persons, population.keys(positions), of_persons, homes)
            # Arrow and ISA-L release the GIL, so the two files are made side by side.
            writing = helper.submit(_write, persons_file, texts)
            if households is not None:
                _write(households_file, _households(households, persons, of_households))
            writing.result()
    cause = f"Homes are random points in their {shapes.level}, in {code} ({homes.crs.name})."
    return [Problem(cause, severity="note")]


def _persons(persons: pd.DataFrame, keys: Ints, elements: Elements, homes: HomePoints) -> Texts:
    ids, housed = persons["person_id"], "household_id" in persons
    home = np.cumsum(persons["member"].to_numpy() == 1) - 1 if housed else np.arange(len(ids))
    x, y = homes.of(keys, keys // SLOTS_PER_ZONE - 1)
    household = ""
    if housed:
        opening = '<attribute name="householdId" class="java.lang.String">'
        household = _joined(opening, _text(persons["household_id"]), "</attribute>").fill_null("")
    return _joined(
        *('<person id="', _text(ids), '"><attributes>', household, *_picked(persons, elements)),
        '</attributes><plan selected="yes"><activity type="home" x="',
        _joined(_text(x), '" y="', _text(y), '"/></plan></person>\n').take(home),
    )


def _households(households: pd.DataFrame, persons: pd.DataFrame, elements: Elements) -> Texts:
    housed = persons["household_id"].notna().to_numpy()
    references = _joined('<personId refId="', _text(persons["person_id"].to_numpy()[housed]), '"/>')
    sizes = np.bincount(np.cumsum(persons["member"].to_numpy()[housed] == 1) - 1)
    members = pc.binary_join(pa.ListArray.from_arrays(starts_of(sizes), references), "")
    return _joined(
        *('<household id="', _text(households["household_id"]), '"><members>', members),
        *("</members><attributes>", *_picked(households, elements), "</attributes></household>\n"),
    )


def _elements(frame: pd.DataFrame, classes: dict[str, str]) -> Elements:
    """Return each category's XML, in the Java class from `classes` or else the narrowest one.

    A column that its given class cannot hold, such as ages in bands, is renamed to NAME_label.
    """
    elements = {}
    for column in frame.columns:
        labels = frame[column].cat.categories
        stated = labels[labels != MISSING]
        fitting = [kind for kind, form in _CLASSES.items() if stated.str.fullmatch(form).all()]
        name, kind = column, classes.get(column, fitting[0])
        if kind not in fitting:
            name, kind = f"{column}_label", fitting[0]
        texts = [label and _attribute(name, kind, label) for label in labels]
        elements[column] = pa.array(texts, pa.string())
    return elements


def _picked(rows: pd.DataFrame, elements: Elements) -> list[Texts]:
    return [texts.take(codes(rows[column])) for column, texts in elements.items()]


def _attribute(name: str, kind: str, value: str) -> str:
    text = escape(value, {"\r": "&#13;"})
    element = f'<attribute name={quoteattr(name)} class="java.lang.{kind}">{text}</attribute>'
    return _NOT_XML.sub("\ufffd", element)


@contextmanager
def _document(path: Path, opening: str, closing: str) -> Iterator[IO[bytes]]:
    # ISA-L packs this text six times as fast as zlib.
    file: IO[bytes] = IGzipFile(path, "wb", compresslevel=1, mtime=0)  # type: ignore[assignment, no-untyped-call]
    with file:
        file.write((_DECLARATION + opening).encode())
        yield file
        file.write(closing.encode())


def _write(file: IO[bytes], texts: Texts) -> None:
    """Write the strings straight from Arrow's buffer, which holds them end to end."""
    if len(texts):
        file.write(texts.buffers()[2][: pc.sum(pc.binary_length(texts)).as_py()])


def _text(values: Any) -> Texts:
    """Return numbers, or an import's ids of any text, as strings that are safe in XML."""
    if values.dtype != object:
        return pa.array(values).cast(pa.string())
    texts = pa.array(values, pa.string())
    for sign, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ('"', "&quot;")):
        texts = pc.replace_substring(texts, sign, entity)
    return pc.replace_substring_regex(texts, _NOT_XML.pattern, "\ufffd")


def _joined(*parts: Texts | str) -> Texts:
    return pc.binary_join_element_wise(*parts, "")

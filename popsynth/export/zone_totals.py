"""A run's figures by zone, for spreadsheets and as GeoJSON."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from popsynth.core.pool import Pool, codes
from popsynth.core.schema import shown
from popsynth.progress import Progress
from popsynth.run import Run

if TYPE_CHECKING:
    from popsynth.inputs.zone_shapes import ZoneShapes

_MAX_CATEGORIES = 24
_MAX_COLUMNS = 500


def summarised(run: Run) -> list[str]:
    """The attributes with few enough categories to have a column for each."""
    sizes = {name: len(run.pool.categories(name)) for name in run.pool.attributes}
    few = [name for name, size in sizes.items() if size <= _MAX_CATEGORIES]
    widths = np.cumsum([sizes[name] for name in few])
    return [name for name, width in zip(few, widths, strict=True) if width <= _MAX_COLUMNS]


def tally(pool: Pool, attribute: str) -> csr_array:
    """Count each candidate's persons, or its household, in each of the attribute's categories."""
    column, counted, rows = pool.column(attribute), pool.is_household, np.arange(len(pool))
    if attribute in pool.persons:
        counted, rows = np.ones(len(pool.owners), bool), pool.owners
    shape = len(pool), len(column.cat.categories)
    return csr_array((counted.astype(np.int64), (rows, codes(column))), shape=shape)


def zone_summary(run: Run, level: str) -> pd.DataFrame:
    """Return each zone's size, its error on this level's controls, and its counts by category."""
    pool, zones = run.pool, run.geography.zones[level]
    labels = zones.cat.categories
    parts = np.ones(len(zones), np.int64), (codes(zones), np.arange(len(zones)))
    counts = csr_array(parts, shape=(len(labels), len(zones))) @ run.population.counts
    columns = {"persons": counts @ pool.sizes}
    if pool.has_households:
        columns = {"households": counts @ pool.is_household.astype(np.int64)} | columns
    if len(fit := run.fit[run.fit.level == level]):
        misses = (fit.achieved - fit.target).abs().groupby(fit.zone).sum()
        columns["control_error"] = misses.reindex(labels).round(3).to_numpy()
    for name in summarised(run):
        totals = (counts @ tally(pool, name)).toarray()
        for category, total in zip(pool.categories(name), totals.T, strict=True):
            columns[f"{name}: {shown(category)}"] = total
    return pd.DataFrame(columns, index=labels.rename(level))


def write_geojson(run: Run, folder: Path, shapes: "ZoneShapes", progress: Progress) -> None:
    """Write zones.geojson. A zone with no shape gets a null geometry, so totals still add up."""
    import shapely

    summary = zone_summary(run, shapes.level).loc[list(shapes.zones)]
    records = summary.astype(object).replace({np.nan: None})
    # RFC 7946 wants outer rings anticlockwise.
    geometries = shapely.to_geojson(shapely.orient_polygons(shapes.geometry))
    with (folder / "zones.geojson").open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for at, (zone, *values) in enumerate(records.itertuples(name=None)):
            progress.update(at / len(records))
            properties = {shapes.level: zone} | dict(zip(records.columns, values, strict=True))
            file.write(
                f'{"," if at else ""}\n{{"type":"Feature","id":{json.dumps(zone)},'
                f'"properties":{json.dumps(properties)},"geometry":{geometries[at] or "null"}}}'
            )
        file.write("\n]}\n")

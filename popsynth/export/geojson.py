"""The zones' shapes with their summaries."""

import json
from pathlib import Path

import numpy as np
import shapely

from popsynth.export.zone_totals import zone_summary
from popsynth.inputs.zone_shapes import ZoneShapes
from popsynth.progress import Progress
from popsynth.run import Run


def write_geojson(run: Run, folder: Path, shapes: ZoneShapes, progress: Progress) -> None:
    """A zone with no shape is a feature with no geometry, so that totals still add up."""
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

"""One line a table, which accounts for every number in its file."""

import numpy as np

from popsynth.core.geography import Geography
from popsynth.errors import listing
from popsynth.inputs.controls.targets import Control


def account(control: Control, geography: Geography) -> str:
    """`ages: 9 zones, 8,101 persons by AGE. Not counted: totals (All).`"""
    table, raw, years = control.table, control.raw, geography.by_year()
    rows = {year: own for year, inside in years.items() if len(own := table.rows_in(inside))}
    what = f"as the sum of {table.sum_of}" if table.sum_of else table.counts
    counts = listing(
        f"{np.nansum(table.targets[own]):,.0f} {what}{year and f' in {year}'}"
        for year, own in rows.items()
    )
    zones = list(dict.fromkeys(table.zones))
    where = "the whole area"
    if raw.zone:
        where = f"{len(zones):,} zone{'s' * (len(zones) != 1)} ({listing(zones, most=2)})"
    by = listing(str(column.attribute) for column in control.dimensions)
    unused, settings = list(raw.unused), control.source.settings
    if len(outside := np.setdiff1d(np.arange(len(raw.rows)), control.origins)):
        count = np.nansum(raw.values[np.isin(raw.row, outside)])
        unused.append(f"{count:,.0f} in zones outside the study")
    text = f"{table.name}: {where}, {counts}{by and f' by {by}'}"
    text += f", scaled to {settings.scale_to}" if settings.scale_to else ""
    text += f". Unknown cells: {gaps:,}" if (gaps := np.isnan(raw.values).sum()) else ""
    return f"{text}. Not counted: {'; '.join(unused)}." if unused else f"{text}."

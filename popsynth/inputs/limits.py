"""How large a population may be asked for."""

from collections.abc import Sequence

import numpy as np

from popsynth.controls.table import ControlTable
from popsynth.errors import InputError, Problem
from popsynth.pool import Pool
from popsynth.population import SLOTS_PER_ZONE

MOST_IN_ALL = 500_000_000


def refuse_too_many(tables: Sequence[ControlTable], pool: Pool) -> None:
    remedy = "Check the counts' unit, or split the region into smaller zones and several studies."
    for table in tables:
        known = np.nan_to_num(table.targets)
        if table.sum_of or known.sum() < SLOTS_PER_ZONE:
            continue
        counts = known.sum(axis=1) if table.is_complete(pool) else known.max(axis=1)
        zones = np.bincount(table.row_of_zone + 1, minlength=len(counts) + 1)[1:]
        row = int(np.argmax(counts / zones))
        if counts[row] / zones[row] >= SLOTS_PER_ZONE:
            cause = f"Zone {table.zones[row]} has {counts[row]:,.0f} {table.counts}, and a "
            cause += f"smallest zone holds at most {SLOTS_PER_ZONE - 1:,}."
            raise InputError(Problem(cause, remedy, table.name))
        if counts.sum() > MOST_IN_ALL:
            cause = f"It has {counts.sum():,.0f} {table.counts}, and the limit is {MOST_IN_ALL:,}."
            raise InputError(Problem(cause, remedy, table.name))

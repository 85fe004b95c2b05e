"""Gower's distance from a few records to the nearest of many."""

import numpy as np

from popsynth.core.arrays import Floats
from popsynth.core.kernels import kernel


@kernel()
def nearest(few: Floats, many: Floats) -> Floats:
    """The mean over the columns of the difference, which counts for at most 1 in each."""
    width = few.shape[1]
    found = np.empty(len(few))
    for row in range(len(few)):
        own, best = few[row], float(width)
        for other in range(len(many)):
            total = 0.0
            for column in range(width):
                total += min(abs(own[column] - many[other, column]), 1.0)
                if total >= best:
                    break
            best = min(best, total)
        found[row] = best / width
    return found

"""Random numbers that follow a household's id, so that changing one zone changes no other."""

import numpy as np

from popsynth.core.arrays import Floats, Ints


def uniform(ids: Ints, purpose: int) -> Floats:
    """For each id a number in [0, 1), unrelated to those of other ids and other purposes."""
    # The SplitMix64 mixer.
    state = (ids.astype(np.uint64) * np.uint64(8) + np.uint64(purpose + 1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return ((state ^ (state >> np.uint64(31))) >> np.uint64(11)) / 2.0**53

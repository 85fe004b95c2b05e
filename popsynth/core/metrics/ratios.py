"""The ratio of a group's synthetic share to its expected share, and how far chance can move it."""

from dataclasses import dataclass

import numpy as np

from popsynth.core.arrays import Floats


def effective_size(weights: Floats) -> float:
    """Kish's: how many records of equal weight would give as precise a mean."""
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


@dataclass(frozen=True)
class Noise:
    """The sampling noise of the two shares, as effective counts of independent people.

    The ratio is then one of two Poisson counts, whose exact tails hold for groups of a few people
    and for groups that have vanished, where a normal approximation fails.
    """

    drawn: Floats
    """The count expected in the population."""
    surveyed: Floats
    """The count behind the expected share."""

    def p_values(self, ratios: Floats) -> Floats:
        """Two-sided, for the hypothesis that the true ratio is 1."""
        from scipy.special import betainc, betaincc

        seen, fair = ratios * self.drawn, self.drawn / (self.drawn + self.surveyed)
        below = betaincc(seen + 1, self.surveyed, fair)
        above = betainc(seen, self.surveyed + 1, fair)
        values: Floats = np.minimum(2 * np.minimum(below, above), 1)
        return values

    def interval(self, ratios: Floats, alpha: float | Floats) -> tuple[Floats, Floats]:
        """Clopper and Pearson's limits: they exclude 1 exactly when the p-value is under alpha."""
        from scipy.special import betaincinv

        seen = ratios * self.drawn
        lower = np.where(seen > 0, betaincinv(seen, self.surveyed + 1, alpha / 2), 0)
        upper = betaincinv(seen + 1, self.surveyed, 1 - alpha / 2)
        scale = self.surveyed / self.drawn
        return lower / (1 - lower) * scale, upper / (1 - upper) * scale

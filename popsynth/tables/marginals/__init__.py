"""Finding the marginal table in a file, as a statistical office or a planner laid it out."""

from popsynth.tables.marginals.reading import read_marginals
from popsynth.tables.marginals.result import Marginals

__all__ = ["Marginals", "read_marginals"]

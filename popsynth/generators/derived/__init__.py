"""Attributes that follow from others, such as a household's size, and so are worked out."""

from popsynth.generators.derived.links import agreeing, with_exact_sums
from popsynth.generators.derived.search import links_in

__all__ = ["agreeing", "links_in", "with_exact_sums"]

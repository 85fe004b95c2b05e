"""A study: the inputs, how to read them and what to make of them."""

from popsynth.study.study import Study

__all__ = ["Study"]

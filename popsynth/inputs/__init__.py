"""From a study to what the allocator needs: the sample, the zones and the controls."""

from popsynth.errors import Problem, raise_errors
from popsynth.inputs.reviewing import Inputs, Review
from popsynth.study import Study

__all__ = ["Inputs", "Review", "check", "load", "review"]


def review(study: Study, *, excerpt: bool = False) -> Review:
    """As much as can be understood of the study, with every problem. It never raises.

    An `excerpt` has only some of a study's controls, so it need not give a total.
    """
    return Review(study, remember=True, excerpt=excerpt)


def check(study: Study) -> list[Problem]:
    return review(study).problems


def load(study: Study) -> Inputs:
    """The inputs, or one `InputError` with every error."""
    found = Review(study, remember=False)
    raise_errors(found.problems)
    assert found.inputs is not None
    return found.inputs

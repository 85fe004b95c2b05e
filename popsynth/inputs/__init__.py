"""Turning a study into what the allocator needs: the sample, the zones and the controls."""

from popsynth.core.inputs import Inputs
from popsynth.errors import Problem
from popsynth.inputs.reviewing import Review, reviewed
from popsynth.study import Study

__all__ = ["Review", "check", "load", "review", "reviewed"]


def review(study: Study) -> Review:
    """Read as much of a study as its errors allow, and collect its problems without raising."""
    return reviewed(study, remember=True)


def check(study: Study) -> list[Problem]:
    """Find a study's problems without running it.

    Parameters
    ----------
    study
        The inputs, and how to read them.

    Returns
    -------
    list of Problem
        Errors, warnings and notes. `remedy.applied(study)` takes one of a problem's `remedies`.

    Examples
    --------
    >>> study = popsynth.Study(sample={"persons": "persons.csv"})
    >>> [problem.setting for problem in check(study) if problem.severity == "error"]
    ['size']
    """
    return review(study).problems


def load(study: Study) -> Inputs:
    """Read a study's inputs, or raise one `InputError` that has every error."""
    return reviewed(study, remember=False).required()

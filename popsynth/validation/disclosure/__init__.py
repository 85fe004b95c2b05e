"""What a population gives away about those who answered the survey."""

from popsynth.validation.disclosure.exposure import Exposure, exposure_of, trial_of
from popsynth.validation.disclosure.measures import Measures
from popsynth.validation.disclosure.risk import Risk, assess

__all__ = ["Exposure", "Measures", "Risk", "assess", "exposure_of", "trial_of"]

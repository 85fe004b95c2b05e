"""The [outputs] section of study.toml."""

from popsynth.study.base import Section


class OutputSettings(Section):
    """Files for travel models, beside the run's own."""

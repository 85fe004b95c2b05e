"""Whether a run can be trusted: against references, for small groups, and beside other runs."""

from popsynth.validation.validation import Choice, Validation, title_of

__all__ = ["Choice", "Validation", "title_of"]

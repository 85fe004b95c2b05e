"""Whether a table counts households or persons."""

from collections.abc import Sequence

from popsynth.controls.figures import Figures
from popsynth.errors import InputError, Problem, listing
from popsynth.pool import Pool, Unit


def unit_counted(
    figures: Figures, attributes: Sequence[str], pool: Pool, notes: list[Problem]
) -> Unit:
    """As the study or the file says, else as the attributes imply, else by the file's name."""
    source, natural = figures.source, pool.unit_of(attributes)
    # In a sample of one file, the rows may themselves be the households that the table names.
    said = None if attributes and not pool.has_households else figures.unit
    stated = source.settings.counts or said
    if stated == "households" and natural == "persons":
        cause, remedy = "The sample has no households for it to count.", "Add a household file."
        if pool.has_households:
            personal = listing(name for name in attributes if name in pool.persons)
            cause = f"It counts households by {personal}, which describes persons."
            remedy = "Derive a household attribute from the members on the Sample page."
        instead = source.setting("Count persons", counts="persons")
        raise InputError(source.finding(cause, remedy, instead))
    if attributes and stated and stated != natural:
        notes.append(source.note(f"It counts {stated}, by the attributes of their households."))
    if stated or attributes or not pool.has_households:
        return stated or natural
    unit: Unit = "persons" if figures.is_about_people else "households"
    notes.append(source.note(f"It names no attribute, and was taken to count {unit}."))
    return unit

"""Questions as a study saves them, and as a run can answer them."""

import math

from popsynth.core import expressions
from popsynth.core.geography import Geography
from popsynth.core.labels import categories_picked, range_of
from popsynth.core.names import named
from popsynth.core.pool import weighted_shares
from popsynth.core.ranges import Range
from popsynth.errors import InputError, Problem, listing
from popsynth.estimates.tallies import attributes_of
from popsynth.run import Run
from popsynth.study import Study
from popsynth.study.questions import Question

_MAX_CATEGORIES = 24


def on_run(question: Question, run: Run) -> Question:
    """The question in the run's own spelling, or an `InputError` that names what the run lacks."""
    pool = run.pool
    if question.count not in ("persons", pool.unit):
        raise InputError(Problem(f"The run has no {question.count} to count.", "Count persons."))
    if question.mean and question.share:
        raise InputError(Problem("A figure is a mean or a share, and not both.", "Choose one."))
    read = [*question.by, *question.who, *expressions.columns(question.where or "True")]
    unknown = (name for name in read if not named(name, pool.attributes))
    if places := [name for name in unknown if named(name, run.geography.column_names)]:
        remedy = (
            "Give it as the level, and read the zone's row. Target years are always kept apart."
        )
        raise InputError(Problem(f"{places[0]} is not an attribute.", remedy))
    who = {}
    for name, labels in question.who.items():
        attribute = pool.attribute(name)
        meant = attribute.categories[categories_picked(attribute, labels)].tolist()
        who[attribute.name] = labels if any(map(range_of, labels)) else meant
    attributes_of(question, pool)
    spelt = {
        "who": who,
        "by": list(dict.fromkeys(pool.attribute(name).name for name in question.by)),
        "mean": question.mean and pool.attribute(question.mean).name,
        "level": level_of(question.level, run.geography),
    }
    return question.model_copy(update=spelt)


def level_of(name: str | None, geography: Geography) -> str | None:
    if not name:
        return None
    if (level := named(name, geography.levels)) is None:
        remedy = f"The levels are {listing(geography.levels) or 'none'}."
        raise InputError(Problem(f'There is no level "{name}".', remedy))
    return level


def range_label(low: float | None, high: float | None) -> str:
    """Write a range as `range_of` reads it, such as `20..64`."""
    return "..".join("" if end is None else f"{end:.15g}" for end in (low, high))


def is_same(one: Question, other: Question) -> bool:
    """Whether they ask the same, whatever they are called."""
    return one.model_dump(exclude={"title", "banded"}) == other.model_dump(
        exclude={"title", "banded"}
    )


def with_saved(study: Study, question: Question) -> Study:
    """Save the question in the study, in place of an equal one or one of the same title."""
    kept = [
        own
        for own in study.questions
        if not is_same(own, question) and not (question.title and own.title == question.title)
    ]
    return study.model_copy(update={"questions": [*kept, question]})


def without_saved(study: Study, question: Question) -> Study:
    return study.model_copy(update={"questions": [q for q in study.questions if q != question]})


def people_aged(run: Run, span: Range) -> Question:
    """Ask for the people of these ages by zone, or by age band if the ages cut a band."""
    level, age = next(iter(run.geography.levels), None), run.pool.with_role("age")
    if age is None or (span.low <= 0 and math.isinf(span.high)):
        return Question(level=level)
    label = range_label(span.low, None if math.isinf(span.high) else span.high - 1)
    try:
        return on_run(Question(who={age.name: [label]}, level=level), run)
    except InputError:
        return Question(by=[age.name], banded=True, level=level)


def first_question(run: Run) -> Question:
    """Choose a question to open with: the commonest category of an uncontrolled attribute."""
    pool, level = run.pool, next(iter(run.geography.levels), None)
    controlled = {name for table in run.controls for name in table.attributes}
    few = [own for own in pool.schema.values() if 1 < len(own.categories) <= _MAX_CATEGORIES]
    if (attribute := min(few, key=lambda own: own.name in controlled, default=None)) is None:
        return Question(level=level)
    count = pool.unit_of([attribute.name])
    if level is None:
        return Question(count=count, by=[attribute.name], share="all")
    shares = {own: share for own, share in weighted_shares(pool, attribute.name).items() if own}
    who = {attribute.name: [max(shares, key=shares.__getitem__)]}
    return Question(count=count, who=who, share="all", level=level)

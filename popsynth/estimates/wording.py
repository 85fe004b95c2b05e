"""Questions and answers in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from popsynth.core.labels import range_of
from popsynth.core.pool import Pool
from popsynth.core.schema import MISSING
from popsynth.errors import InputError, listing
from popsynth.estimates.answers import MAX_MARGIN, USABLE_RESPONDENTS, Answer
from popsynth.estimates.tallies import attributes_of, size_without_residents
from popsynth.estimates.zone_spread import DEFAULT_SPREAD
from popsynth.run import Run
from popsynth.study.questions import Question

WHOLE_AREA = "The whole area"
TOO_UNSURE = (
    f"A figure is too unsure to use if its margin is over {MAX_MARGIN:.0%} of it, or if it "
    f"rests on fewer than {USABLE_RESPONDENTS} respondents."
)
BEYOND_DOUBT = (
    "A change is beyond doubt if its interval leaves out 0. Where nothing really changed, up to "
    "one in ten looks so by chance."
)


def whom(question: Question, pool: Pool) -> str:
    """Say whom the question picks, as in `persons with AGE 75 or more and SIZE 1`."""
    own: list[str] = []
    members: list[str] = []
    for name, labels in question.who.items():
        attribute = pool.attribute(name)
        values = listing(
            [_range(label) or attribute.label_of(label) for label in labels], last="or"
        )
        is_members = (question.count, attribute.unit) == ("households", "persons")
        (members if is_members else own).append(f"{attribute.name} {values}")
    own += [f"a member with {' and '.join(members)}"] if members else []
    text = f"{question.count} with {' and '.join(own)}" if own else question.count
    return f"{text} where {question.where}" if question.where else text


def _range(label: str) -> str:
    if (ends := range_of(label)) is None:
        return ""
    low, high = (f"{end:,.15g}" for end in ends)
    if np.isinf(ends).any():
        return f"{low} or more" if np.isinf(ends[1]) else f"up to {high}"
    return low if low == high else f"{low} to {high}"


def measure(question: Question, pool: Pool) -> str:
    """What each figure is: `Mean INCOME of households with TENURE rented`."""
    those = whom(question, pool)
    if question.mean:
        return f"Mean {pool.attribute(question.mean).name} of {those}"
    if question.share == "picked":
        return f"Shares of {those}"
    whole = {"all": f"all {question.count}", "group": "their group"}
    text = those + (f", as a share of {whole[question.share]}" if question.share else "")
    return text[0].upper() + text[1:]


def title(question: Question, pool: Pool) -> str:
    parts = [*question.by, *filter(None, [question.level])]
    try:
        return question.title or measure(question, pool) + (f", by {listing(parts)}" * bool(parts))
    except InputError:
        return f"{question.count.capitalize()} by {listing([*question.who, *parts]) or 'condition'}"


def axis_title(answer: Answer) -> str:
    question = answer.question
    if question.share:
        return "Change (points)" if answer.against else "Share (%)"
    name = f"mean {question.mean}" if question.mean else question.count
    return f"Change in {name}" if answer.against else name[0].upper() + name[1:]


def scale(answer: Answer) -> int:
    """What its figures are multiplied by for reading: shares are shown as percentages."""
    return 100 if answer.question.share else 1


def figure(answer: Answer, value: float, estimate: float) -> str:
    """Write a figure. A share near 0 or 1 has one more digit, as do its interval's ends."""
    question, sign = answer.question, "+" if answer.against else ""
    if np.isnan(value):
        return "no figure"
    digits = 0
    if question.share:
        digits = 2 if 0 < min(abs(estimate), 1 - abs(estimate)) < 0.005 else 1
    elif question.mean:
        digits = 0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 2
    text = f"{round(value * scale(answer), digits) + 0:{sign},.{digits}f}"
    return text + ("%" if question.share and not answer.against else "")


def with_interval(answer: Answer, row: Any) -> str:
    """Write a row of the answer's table as `1,200 (950 to 1,450)`."""
    names = "estimate", "low", "high"
    estimate, low, high = (figure(answer, row[name], row["estimate"]) for name in names)
    estimate += " points" if answer.question.share and answer.against else ""
    return f"{estimate} ({low} to {high})" if row["high"] > row["low"] else estimate


def cell_names(answer: Answer) -> "pd.Series[str]":
    """Each row's categories of `by`, with codes as their labels."""
    names = pd.Series("", answer.table.index, object)
    for at, name in enumerate(answer.question.by):
        names += ", " * (at > 0) + labelled(answer, name).astype(object)
    return names


def labelled(answer: Answer, name: str) -> "pd.Series[str]":
    attribute = answer.prepared.run.pool.schema[name]
    return texts_of(answer.table[name]).map(attribute.label_of).astype(object)


def texts_of(column: "pd.Series[Any]") -> "pd.Series[str]":
    """A column of `by` as the sample spells its categories."""
    codes, values = pd.factorize(column)
    texts = [f"{own:.15g}" if isinstance(own, float) else str(own) for own in values]
    return pd.Series(np.array([*texts, MISSING], object)[codes], column.index, "category")


def verdicts(answer: Answer) -> "pd.Series[str]":
    """A word on each row: how far it can be used."""
    words = ("no clear change", "beyond doubt") if answer.against else ("too unsure", "usable")
    table, found = answer.table, np.where(answer.too_unsure, *words).astype(object)
    found[answer.is_fixed] = "certain" if answer.against else "set by the controls"
    found[answer.is_fixed & (table["estimate"] == 0) & bool(answer.against)] = "no change"
    found[answer.is_fixed & (table["estimate"] == 0) & (not answer.against)] = "nobody"
    found[table["low"].isna()] = ""
    return pd.Series(found, table.index)


def readable(answer: Answer) -> pd.DataFrame:
    """The table for people: labels for codes, shares in percent, and a word on each row."""
    table, question = answer.table, answer.question
    keys = table.iloc[:, : list(table.columns).index("estimate")]
    shown = keys.assign(**{name: labelled(answer, name) for name in question.by})
    heads = {"base": "Base", "estimate": axis_title(answer), "low": "Low", "high": "High"}
    digits = 2 if question.share or question.mean else 0
    columns = {
        head: (table[name] * scale(answer)).round(digits)
        for name, head in heads.items()
        if name in table and (answer.has_intervals or name in ("base", "estimate"))
    }
    if answer.has_intervals:
        columns |= {"Respondents": table["respondents"], "Verdict": verdicts(answer)}
    # An attribute may be called what one of these columns is.
    taken = {head: f"{head} of the figure" for head in columns if head in shown}
    return pd.concat([shown, pd.DataFrame(columns).rename(columns=taken)], axis=1)


def notes(answer: Answer) -> list[str]:
    """Who is left out, and what the intervals hold and assume, or why there are none."""
    return [*_left_out(answer.question, answer.prepared.run.pool), *_on_intervals(answer)]


def _left_out(question: Question, pool: Pool) -> Iterator[str]:
    size = size_without_residents(pool)
    if question.count == "persons" and size in attributes_of(question, pool):
        yield f"Residents of group quarters are in no household, so they have no {size} here."
    if question.mean and pool.attribute(question.mean).is_missing.any():
        yield f"The mean leaves out any who have no {question.mean}."


def _on_intervals(answer: Answer) -> list[str]:
    prepared, run = answer.prepared, answer.prepared.run
    if not answer.has_intervals:
        other = answer.against.prepared.run if answer.against and run.has_survey else run
        return [f"{why_no_survey(other)} These are its own counts, with no intervals."]
    said = ["These are 90% intervals. The controls are taken as true, so what they fix has none."]
    if replicates := prepared.survey.replicates:
        said.append(f"The survey's error is measured by its replicate weights, {replicates.name}.")
    if answer.question.level and not answer.is_fixed.all():
        said.append(_spread(answer))
    if prepared.change:
        said.append("The numbers that levers set are taken as true too, but not what follows.")
    elif not prepared.base.tables:
        said.append("Which controls hold for all of this run is not known, so none is relied on.")
    if prepared.projection:
        said.append(prepared.projection.note)
    elif run.geography.years is not None:
        said.append("In a target year, attributes are assumed to go together as in the survey.")
    return said


def why_no_survey(run: Run) -> str:
    if not run.has_sample:
        return "This population was shared without its survey, which intervals need."
    if run.study.rests_on_import:
        return "This population was imported, so its survey and its uncertainty are unknown."
    return "This population was made from tables alone, so no survey says how sure it is."


def _spread(answer: Answer) -> str:
    spread = answer.prepared.spread
    tables = dict.fromkeys(own.table for level in spread.hold_outs for own in level)
    asked = attributes_of(answer.question, answer.prepared.run.pool)
    references = dict.fromkeys(
        title for name in sorted(asked) for title, _ in spread.references(name)
    )
    sources = [f"leaving out {listing(tables)}{' in turn' * (len(tables) > 1)}"] if tables else []
    sources += ["the sample's areas"] * spread.has_areas
    if references:
        titles = listing(f"“{name}”" for name in references)
        sources.append(f"the reference{'s' * (len(references) > 1)} {titles}")
    start = "How far zones differ beyond their controls"
    if tables:
        return f"{start} was learnt from {', and from '.join(sources)}."
    also = f" It was adjusted by {listing(sources)}." if sources else ""
    return (
        f"{start} could not be learnt from any control, so a default is used: a standard "
        f"deviation of {DEFAULT_SPREAD} in log odds.{also}"
    )


def advice(least_sure: pd.DataFrame, level: str) -> str:
    """Say which table would help most, given the result of `advice.least_sure`."""
    if least_sure.empty:
        return f"Every attribute has a control by {level}, so no further table is needed."
    first, others = least_sure.iloc[0], least_sure["attribute"].iloc[1:3].tolist()
    return (
        f"A table of {first['attribute']} by {level} would help most. Without one, a category's "
        f"share of a zone's {first['unit']} may be off by {100 * first['margin']:.0f} points."
    ) + f" Next {'come' if len(others) > 1 else 'comes'} {listing(others)}." * bool(others)


def changes(totals: pd.DataFrame) -> str:
    """Say how the totals change, given those of `previews.shift_intervals`."""
    said = [
        f"{row['change']:+,} {unit}"
        + f" ({row['low']:+,} to {row['high']:+,})" * bool(row["high"] > row["low"])
        for unit, row in totals.round().astype(int).iterrows()
        if row.any()
    ]
    return f"The change is {listing(said)}." if said else "The number of people stays the same."

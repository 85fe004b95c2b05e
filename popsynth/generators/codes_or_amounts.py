"""Asking whether numbers are codes, since a stand-in for a code may be no valid code."""

import numpy as np

from popsynth.core.inputs import Inputs
from popsynth.core.schema import NUMERIC, Attribute
from popsynth.core.words import Words
from popsynth.errors import Problem, Remedy, listing
from popsynth.generators.coding import MAX_CATEGORIES
from popsynth.generators.rare_amounts import CODE_NAMES, gets_new_numbers
from popsynth.study.sections import SampleSettings

_AMOUNTS = Words(r"""
    \w*(income|rents?|costs?|price|wages?|pay|value|miles|km|minutes|hours|months|days)\d* amount
    total sum
    salary earn\w* tax(es)? benefits? pension spend\w* expen\w* mortgage fare monthly yearly annual
    distance duration time height weight floor\w* sq\w* m2 year\w* built g?rntp valp jwmnp miete
""")
_LONG_TAIL = 4
"""Amounts often reach this many times their median. Codes of one length do not."""


def ask_codes(inputs: Inputs, settings: SampleSettings) -> list[Problem]:
    """Return a question for each numeric attribute that has no stated type and may hold codes."""
    typed = (name for name, own in settings.columns.items() if own.type)
    known = {*typed, *settings.derive, *settings.compute}
    return [
        _question(attribute)
        for name, attribute in inputs.whole_sample.schema.items()
        if name not in known
        and attribute.type in NUMERIC
        and _may_be_codes(attribute)
        and gets_new_numbers(attribute, inputs)
    ]


def _may_be_codes(attribute: Attribute) -> bool:
    values = attribute.numbers[attribute.numbers > 0]
    if attribute.role or not 0 < len(values) <= MAX_CATEGORIES or (values % 1).any():
        return False
    if CODE_NAMES.within(attribute.name) != _AMOUNTS.within(attribute.name):
        return CODE_NAMES.within(attribute.name)
    are_round = np.mean(values % 100 == 0) > 0.5
    return bool(not are_round and values.max() < _LONG_TAIL * np.median(values))


def _question(attribute: Attribute) -> Problem:
    key = "sample", "columns", attribute.name, "type"
    examples = listing(attribute.categories[attribute.numbers > 0][:3])
    return Problem(
        f"Are the numbers in {attribute.name}, such as {examples}, codes or amounts?",
        "A model keeps codes as they are, and replaces rare amounts by nearby numbers.",
        remedies=(Remedy("Codes", {key: "category"}), Remedy("Amounts", {key: "amount"})),
    )

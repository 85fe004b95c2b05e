"""What tables call their totals, margins, zones and dates, in the languages of many offices."""

import re


def _any(words: str, *, around: str = r"(?<![^\W_])(?:{})(?![^\W_])") -> re.Pattern[str]:
    return re.compile(around.format("|".join(words.split())), re.IGNORECASE)


TOTAL = _any(
    r"(grand\s|sub-?)?totals?:? sum insgesamt summe gesamt totale totaal totalt итого всего"
)

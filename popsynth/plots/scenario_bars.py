"""A scenario against its base, as HTML bars that assets/scenarios.css draws.

These are redrawn at every move of a lever, and plotly would cost the browser several times as much.
"""

from html import escape

import pandas as pd

from popsynth.core.schema import shown


def pyramid(cells: pd.DataFrame) -> str:
    """The scenario as bars and the base as their outlines, from `Shifts.pyramid`."""
    sexes = [sex for sex in dict.fromkeys(cells["sex"]) if sex]
    largest = max(cells[["base", "scenario"]].to_numpy().max(), 1)
    bars = {
        (age, sex): f'<span title="{base:,.0f} → {scenario:,.0f}">'
        f"{_bar('i', 0, 100 * scenario / largest)}{_bar('u', 0, 100 * base / largest)}</span>"
        for age, sex, base, scenario in cells[["age", "sex", "base", "scenario"]].to_numpy()
    }
    rows = "".join(
        f"<p>{_label(age)}{''.join(bars[age, sex] for sex in sexes)}</p>"
        for age in reversed(dict.fromkeys(cells["age"]))
    )
    axis = "".join(f"<small>{escape(sex)}</small>" for sex in sexes)
    key = '<span class="inferred">Scenario</span><span class="base">Base</span>'
    return (
        f'<div class="bars pyramid"><header>Persons by age{key}</header>{rows}'
        f"<p><b></b>{axis}</p></div>"
    )


def shift_bars(shifts: pd.DataFrame) -> str:
    """Each category's change, from `Shifts.attributes`. `low` and `high` add its interval."""
    reach = max(shifts.filter(["points", "low", "high"]).abs().to_numpy().max(), 1.0)

    def between(tag: str, one: float, other: float) -> str:
        return _bar(tag, 50 + 50 * min(one, other) / reach, 50 * abs(one - other) / reach)

    blocks: dict[str, str] = {}
    for row in shifts.to_dict("records"):
        bars = between("i", 0, row["points"])
        bars += between("u", row["low"], row["high"]) if "low" in row else ""
        doubt = " unclear" if "low" in row and row["low"] < 0 < row["high"] else ""
        note = f"{row['base_share']:.1f} → {row['share']:.1f}"
        if "low" in row:
            note = f"{round(row['points'], 1) + 0:+.1f} ± {row['high'] - row['points']:.1f}"
        blocks[row["attribute"]] = blocks.get(row["attribute"], "") + (
            f'<p class="{row["source"]}{doubt}">{_label(row["label"])}'
            f'<span title="{row["points"]:+.2f} points">{bars}</span>'
            f"<small>{note}</small></p>"
        )
    key = '<span class="set">Set by a lever</span><span class="inferred">Inferred</span>'
    sections = "".join(f"<section><h6>{escape(n)}</h6>{r}</section>" for n, r in blocks.items())
    title = "Change of share (points)" if "low" in shifts else "Shares (%), base → scenario"
    header = f"<header>{title}{key}</header>"
    return f'<div class="bars shifts">{header}{sections}</div>'


def _bar(tag: str, start: float, length: float) -> str:
    """Both are percentages of the track."""
    return f'<{tag} style="left:{start:.1f}%;width:{length:.1f}%"></{tag}>'


def _label(category: str) -> str:
    text = escape(shown(category))
    return f'<b title="{text}">{text}</b>'

"""Levers in words."""

from popsynth.errors import listing
from popsynth.study.scenario import (
    Cells,
    Development,
    Grow,
    Lever,
    Migration,
    NewZone,
    Pin,
    Projected,
    Share,
    TableLever,
)


def in_words(lever: Lever | NewZone) -> str:
    if isinstance(lever, NewZone):
        return f"A new zone, {lever.name}, modelled on {lever.like}"
    names_its_year = isinstance(lever, TableLever | Projected)
    year = f", in {lever.year}" if lever.year and not names_its_year else ""
    return f"{_action(lever)} in {where(lever)}{year}"


def where(lever: Lever) -> str:
    return listing(lever.zones, most=3) or "all zones"


def _action(lever: Lever) -> str:
    match lever:
        case Grow():
            amount = lever.number if lever.percent is None else lever.percent
            return f"{amount:+,.10g}{'' if lever.percent is None else '%'} {lever.counts}"
        case Share():
            to = f"{lever.points:+g} points" if lever.percent is None else f"at {lever.percent:g}%"
            return f"{lever.attribute} {listing(lever.categories, most=3)} {to}"
        case Development():
            shares = (
                f"{percent:g}% {name} {label}"
                for name, mix in lever.mix.items()
                for label, percent in mix.items()
            )
            mix = f" ({listing(shares, most=3)})" if lever.mix else ""
            return f"A development of {lever.households:,.10g} homes{mix}"
        case TableLever():
            return f"The table {lever.file.name}{f' for {lever.year}' if lever.year else ''}"
        case Cells():
            values = (f"{value:,.10g} for {label}" for label, value in lever.values.items())
            return listing(values, most=2) or f"No cell of {lever.table}"
        case Pin():
            return f"{lever.attribute} pinned"
        case Projected():
            variant = "" if lever.variant == "middle" else f", {lever.variant} variant,"
            heads = f" with {lever.headship:+g}% heads of household" if lever.headship else ""
            return f"The projection{f' for {lever.year}' if lever.year else ''}{variant}{heads}"
        case Migration():
            end = "" if lever.variant == "forecast" else f", {lever.variant} end,"
            years = "one year" if lever.years == 1 else f"{lever.years:g} years"
            place = f" for {lever.place}" if lever.place else ""
            return f"{years.capitalize()} of forecast migration{place}{end}"

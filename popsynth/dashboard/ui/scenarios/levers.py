"""A card for each lever, and the menu that adds one."""

from pathlib import Path
from typing import Any

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks.migration import forecasts_in_people
from popsynth.dashboard.ui.scenarios import forms
from popsynth.dashboard.ui.scenarios.bench import Bench
from popsynth.dashboard.ui.widgets import pick
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.edits import lever_on_file, with_zone_renamed
from popsynth.scenarios.selection import ages_of, choices, groups_of, unused_name
from popsynth.scenarios.wording import in_words
from popsynth.study.scenario import Lever
from popsynth.tables.formats import EXTENSIONS

TITLES = {
    "grow": "Grow or shrink",
    "share": "Set a share",
    "development": "New homes",
    "pin": "Pin an attribute",
    "table": "Replace a table",
    "migration": "Migration forecast",
    "projection": "Projected year",
    "cells": "Pinned numbers",
}
_NEW_ZONE = "New zone"


def levers(bench: Bench) -> bool:
    """Draw and save the levers, and return whether every card is complete."""
    scenario = bench.scenario
    new_zones = [_new_zone(bench, at) for at in range(len(scenario.new_zones))]
    zones = choices(bench.baseline.geography, [zone["name"] for zone in new_zones])
    cards = [_card(bench, at, lever, zones) for at, lever in enumerate(scenario.levers)]
    pulled = [settings for settings, _ in cards]
    if not new_zones and not pulled:
        st.markdown(":gray[No lever yet, so this is the base run. Add one to change it.]")
    _add(bench)
    bench.follow_widgets(new_zones=new_zones, levers=pulled, **_fill_in(bench))
    return all(is_complete for _, is_complete in cards)


def _fill_in(bench: Bench) -> dict[str, Any]:
    """Draw these settings only while they are open, since every widget slows a slider's move."""
    fold = st.expander("How the rest is filled in", key="fill-in", on_change="rerun")
    if not fold.open:
        return {}
    with fold:
        across_zones = st.toggle(
            "Learn from the other zones",
            bench.scenario.across_zones,
            f"across-{bench.key}",
            "Zones with more of what you set differ in other ways too. Turn this off to change "
            "only what follows within households. It needs controls on 20 zones or more.",
        )
        seed = st.number_input("Seed", 0, value=bench.scenario.seed, key=f"seed-{bench.key}")
    return {"across_zones": across_zones, "seed": seed}


def _heading(bench: Bench, title: str, field: str, at: int) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{title}**", width="stretch")
        if st.button("Remove", f"remove-{field}-{at}-{bench.key}", type="tertiary"):
            entries = getattr(bench.scenario, field)
            bench.change(**{field: entries[:at] + entries[at + 1 :]})


def _new_zone(bench: Bench, at: int) -> dict[str, str]:
    zone, key = bench.scenario.new_zones[at], f"zone-{at}-{bench.key}"
    geography = bench.baseline.geography
    finest = next(iter(choices(geography, []).values()), [])
    with st.container(border=True, gap="xsmall"):
        _heading(bench, _NEW_ZONE, "new_zones", at)
        left, right = st.columns(2)
        name = left.text_input("Name", zone.name, 60, f"name-{key}").strip() or zone.name
        with right:
            like = pick("Modelled on", zone.like, {}, finest, key=f"like-{key}")
        if name != zone.name:
            with ui.guard(stop=False):
                bench.change(**with_zone_renamed(geography, bench.scenario, at, name))
    return {"name": zone.name, "like": like}


def _card(
    bench: Bench, at: int, lever: Lever, zones: dict[str, list[str]]
) -> tuple[forms.Settings, bool]:
    """Draw a lever, and return its settings and whether they are complete."""
    key, settings, is_complete = f"{at}-{bench.key}", lever.model_dump(), False
    with st.container(border=True, gap="xsmall", key=f"lever-{at}"):
        _heading(bench, f"{at + 1}. {TITLES[lever.kind]}", "levers", at)
        with ui.guard(stop=False):
            settings |= forms.fields(bench.baseline, lever, key)
            is_complete = True
        if lever.kind == "cells":
            st.caption(ui.escape(in_words(lever)))
        else:
            settings |= forms.where(lever, zones, key)
            settings |= forms.when(bench.baseline, lever, key)
    return settings, is_complete


def _add(bench: Bench) -> None:
    scenario, baseline = bench.scenario, bench.baseline
    offered = _first_settings(baseline)
    titles = {TITLES[kind]: kind for kind in offered}
    with st.container(horizontal=True):
        options = [*titles, *([_NEW_ZONE] if baseline.geography.levels else [])]
        title = st.menu_button(
            "Add a lever", options, key=f"add-{bench.key}", icon=":material/add:"
        )
        files = st.popover("From a file", key=f"files-{bench.key}", on_change="rerun")
        if files.open:
            with files:
                _from_files(bench)
    if title == _NEW_ZONE:
        name = unused_name(baseline.geography, [zone.name for zone in scenario.new_zones])
        largest = baseline.geography.zones.iloc[baseline.weights.sum(axis=1).argmax(), 0]
        homes = {"kind": "development", "zones": [name], **offered["development"]}
        bench.change(
            new_zones=[*scenario.new_zones, {"name": name, "like": largest}],
            levers=[*scenario.levers, homes],
        )
    elif title:
        bench.change(levers=[*scenario.levers, {"kind": titles[title], **offered[titles[title]]}])


def _first_settings(baseline: Baseline) -> dict[str, dict[str, Any]]:
    pool, offered = baseline.pool, {"grow": {"percent": 10}, "development": {"households": 200}}
    if not pool.attributes:
        return dict(offered)
    attribute = age.name if (age := ages_of(pool)) else pool.attributes[0]
    share = {"attribute": attribute, "categories": [*groups_of(pool, attribute)][-1:], "points": 5}
    return {**offered, "share": share, "pin": {"attribute": pool.attributes[-1]}}


def _from_files(bench: Bench) -> None:
    def add(kind: str, file: Path, **known: str) -> None:
        lever = lever_on_file(bench.baseline, kind, bench.shelf.keep(file)) | known
        bench.change(levers=[*bench.scenario.levers, lever])

    for kind, label in (
        ("table", "A control table, such as a target year's"),
        ("migration", "A migration forecast: place, forecast, low, high"),
    ):
        ui.upload(
            label,
            lambda _, paths, kind=kind: add(kind, paths[0]),  # type: ignore[misc]
            key=f"{kind}-{bench.key}",
            types=EXTENSIONS,
        )
    if forecasts := forecasts_in_people(bench.shelf.base.stored):
        title = st.selectbox("Or one from the Migration page", list(forecasts))
        if st.button("Use this forecast", f"forecast-{bench.key}"):
            add("migration", forecasts[title], unit="persons")

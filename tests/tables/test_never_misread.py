"""Known populations, written in many layouts, are read back exactly or asked about."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from popsynth.tables.layout import Layout
from popsynth.tables.marginals import Known, read_marginals
from tests.tables.saving import save_csv

AGES = ["0-4", "5-17", "18-24", "25-44", "45-64", "65-79", "80+"]
YEARS = ["2025", "2030", "2035", "2040", "2045", "2050", "2055"]
SYLLABLES = ["ash", "bro", "cor", "dun", "elm", "fen", "gar", "hol", "ivy", "kil", "lan", "mor"]


def population(rng, kind, zones, columns, mean):
    sizes = mean * rng.lognormal(0, 0.8, (zones, 1))
    if kind == "apportioned":  # Each zone is a fixed share of the region.
        return np.rint(sizes * rng.uniform(0.3, 2, columns))
    if kind == "round shares":
        return rng.choice([1, 1, 2, 3, 5], (zones, 1)) * np.rint(mean * rng.uniform(1, 2, columns))
    if kind == "slow forecast":
        return np.rint(sizes * rng.normal(1.002, 0.003, (zones, 1)) ** np.arange(columns))
    return rng.poisson(sizes * rng.uniform(0.3, 2, (zones, columns)))


def zone_names(rng, style, zones):
    if style == "names":
        picked = rng.choice(len(SYLLABLES) ** 3, zones, replace=False)
        parts = np.array(np.unravel_index(picked, [len(SYLLABLES)] * 3)).T
        return ["".join(SYLLABLES[at] for at in own).title() for own in parts]
    first = {"numbers": 1, "codes": 249}[style]
    return [str(first + at) for at in range(zones)]


def with_totals(names, counts, totals):
    """The rows of the file, with any totals among them."""
    rows = list(zip(names, counts, strict=True))
    if totals in ("named regions", "unnamed regions") and len(rows) > 11:
        starts = range(0, len(rows) - 5, 6)
        parts = [rows[start : start + 6 if start != starts[-1] else None] for start in starts]
        label = "Shire {} total" if totals == "named regions" else "Shire {}"
        rows = [
            row
            for at, own in enumerate(parts)
            for row in [*own, (label.format(at + 1), sum(count for _, count in own))]
        ]
    if totals == "named" or (
        totals == "unnamed" and counts.sum(axis=1).min() > 20 and len(rows) > 4
    ):
        rows.append(("Total" if totals == "named" else "Freedonia", counts.sum(axis=0)))
    return [(name, [int(count) for count in own]) for name, own in rows]


def written(layout, rows, name, labels):
    cells = [(zone, label, n) for zone, own in rows for label, n in zip(labels, own, strict=True)]
    if layout == "tidy":
        return [["zone", name, "count"], *cells]
    if layout == "tidy by category":
        return [["taz", name, "count"], *sorted(cells, key=lambda cell: labels.index(cell[1]))]
    if layout == "long":
        return [["Ward", name, "Persons"], *cells]
    if layout == "zones across":
        columns = zip(labels, zip(*(own for _, own in rows), strict=True), strict=True)
        return [[name, *(zone for zone, _ in rows)], *([label, *own] for label, own in columns)]
    wide = [["Ward", *labels], *([zone, *own] for zone, own in rows)]
    return (
        [["Table 1. Residents"], [], *wide, [], ["Source: simulated"]]
        if layout == "titled"
        else wide
    )


@settings(max_examples=600)
@given(
    seed=st.integers(0, 2**32 - 1),
    kind=st.sampled_from(["independent", "apportioned", "round shares", "slow forecast"]),
    zones=st.sampled_from([3, 4, 9, 30, 200]),
    columns=st.sampled_from([2, 3, 7]),
    mean=st.sampled_from([4, 60, 3000]),
    style=st.sampled_from(["names", "numbers", "codes"]),
    totals=st.sampled_from(["", "", "named", "unnamed", "named regions", "unnamed regions"]),
    layout=st.sampled_from(["tidy", "tidy by category", "long", "wide", "titled", "zones across"]),
    has_crosswalk=st.booleans(),
)
def test_a_table_is_read_exactly_or_asked_about(
    tmp_path_factory, seed, kind, zones, columns, mean, style, totals, layout, has_crosswalk
):
    rng = np.random.default_rng(seed)
    counts, names = population(rng, kind, zones, columns, mean), zone_names(rng, style, zones)
    name, labels = ("year", YEARS) if kind == "slow forecast" else ("age", AGES)
    rows = with_totals(names, counts, totals)
    file = tmp_path_factory.getbasetemp() / "population.csv"
    save_csv(file, written(layout, rows, name, labels[:columns]))
    known = Known(zones=pd.DataFrame({"place": pd.Categorical(names)})) if has_crosswalk else None
    table = read_marginals(file, known=known)

    questions = [own for own in table.questions if not own.cause.startswith("It has counts for")]
    if layout.startswith("tidy") and len(rows) == zones:
        assert not questions
    if not questions:
        cells = table.tidy().query("not is_total")
        read = cells.groupby("zone", observed=True)["count"].agg(list).to_dict()
        assert read == dict(zip(names, counts.tolist(), strict=True))


def read(tmp_path, text, **hints):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return read_marginals(tmp_path / "t.csv", **hints)


def zones_of(table):
    return table.tidy().query("not is_total")["zone"].unique().tolist()


@pytest.mark.parametrize("state", ["49", "49000"])
def test_nested_codes_say_what_is_a_total(tmp_path, state):
    counts = {state: 62, "49001": 10, "49003": 21, "49010": 31, "56": 12, "56001": 5, "56003": 7}
    table = read(tmp_path, "zone,count\n" + "\n".join(f"{z},{n}" for z, n in counts.items()))
    assert (zones_of(table), table.questions) == (["49001", "49003", "49010", "56001", "56003"], ())


def test_the_crosswalk_tells_zones_from_totals(tmp_path):
    text = "Area,own,rent\nNorth,300,71\nAsh,100,20\nElm,200,51\nSouth,45,9\nFen,40,2\nIvy,5,7\n"
    assert read(tmp_path, text).questions
    wards = {"ward": ["Ash", "Elm", "Fen", "Ivy"], "side": ["North", "North", "South", "South"]}
    everything = {"ward": ["North", "Ash", "Elm", "South", "Fen", "Ivy"]}
    for crosswalk in (wards, everything):
        table = read(tmp_path, text, known=Known(zones=pd.DataFrame(crosswalk, dtype="category")))
        assert (zones_of(table), table.questions) == (crosswalk["ward"], ())


def test_the_exact_sum_of_all_the_rest_is_a_total_and_a_near_one_a_question(tmp_path):
    rows = "\nAsh,1030,2200\nElm,2700,510\nFen,404,992\n"
    assert zones_of(read(tmp_path, f"Area,own,rent\nLand,4134,3702{rows}")) == ["Ash", "Elm", "Fen"]
    (asked,) = read(tmp_path, f"Area,own,rent\nLand,4135,3700{rows}").questions
    outcomes = [answer.outcome for answer in asked.remedies]
    assert outcomes == ["3 zones, total 7,836", "4 zones, total 15,671"]


def test_a_year_under_any_name_is_no_count(tmp_path):
    rows = [
        f"{z},{year - 1988},{year},{n},{n + 7}"
        for year in (2010, 2015)
        for z, n in zip("ABC", (40, 55, 61), strict=True)
    ]
    table = read(tmp_path, "\n".join(["Town,era,gengo,men,women", *rows]))
    assert table.values[~table.is_total].sum() == 2 * (2 * 156 + 21)


def test_a_chosen_encoding_overrules_the_guess(tmp_path):
    (tmp_path / "t.csv").write_bytes("zone,count\nÅre,5\n".encode("cp850"))
    assert zones_of(read_marginals(tmp_path / "t.csv", Layout(encoding="CP850"))) == ["Åre"]

import numpy as np
import pytest

from popsynth.tables.layout import Layout
from popsynth.tables.marginals import read_marginals
from tests.tables import layouts
from tests.tables.saving import answers, save_csv, save_workbook

# The start of the one question that a layout raises, and the planner's answer.
ASKED = {
    "shares_in_an_unknown_language": ("Which holds the zones", {"zone": "Eneo"}),
    "numbers_for_all_labels": ("Which holds the zones", {"zone": "bg"}),
    "counts_under_the_name_total": ("What number is", {"decimal": ","}),
}


def assert_reads_as(marginals, truth):
    counted = ~marginals.is_total
    zones, values = marginals.labels[marginals.zone][counted], marginals.values[counted]
    assert sorted(sorted(values[zones == zone]) for zone in zones.unique()) == sorted(
        sorted(zone.flat) for zone in truth
    )
    margins = [
        np.bincount(marginals.labels[name].cat.codes[counted], values)
        for name in marginals.dimensions
    ]
    assert sorted(sorted(margin[margin > 0]) for margin in margins) == sorted(
        [sorted(truth.sum(axis=(0, 1))), sorted(truth.sum(axis=(0, 2)))]
    )
    assert not marginals.questions
    assert {problem.severity for problem in marginals.problems} <= {"note"}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("layout", layouts.LAYOUTS, ids=lambda layout: layout.__name__)
def test_every_layout_gives_the_same_cells(tmp_path, layout, suffix):
    truth = layouts.simulate(len(suffix))
    path = tmp_path / f"table.{suffix}"
    rows = layout(truth)
    save_csv(path, rows) if suffix == "csv" else save_workbook(path, {"Data": rows})
    marginals = read_marginals(path)
    if layout.__name__ in ASKED:
        start, answer = ASKED[layout.__name__]
        assert marginals.questions[0].cause.startswith(start)
        assert answer in answers(marginals.questions[0]).values()
        marginals = read_marginals(path, Layout().updated(answer))
    assert_reads_as(marginals, truth)


def test_merged_heads_reach_only_as_far_as_they_are_merged(tmp_path):
    truth = layouts.simulate(0)
    rows = [["Area", "Male", *[""] * 4, "Female", *[""] * 4, ""], ["", *layouts.AGES * 2, "Total"]]
    rows += [[zone, *own.flat, own.sum()] for zone, own in zip(layouts.ZONES, truth, strict=True)]
    merged = [(0, 0, 1, 0), (0, 1, 0, 5), (0, 6, 0, 10)]
    marginals = read_marginals(save_workbook(tmp_path / "t.xlsx", {"Data": rows}, merged))
    assert_reads_as(marginals, truth)


def test_sheets_of_one_shape_are_one_table(tmp_path):
    truth = layouts.simulate(0)
    sheets = {"Notes": [["Released", 2024], ["Tables", 2]]}
    for number, sex in enumerate(layouts.SEXES):
        rows = zip(layouts.ZONES, truth[:, number], strict=True)
        sheets[sex] = [["Ward", *layouts.AGES], *([zone, *own] for zone, own in rows)]
    path = save_workbook(tmp_path / "t.xlsx", sheets)
    assert_reads_as(read_marginals(path), truth)
    assert read_marginals(path, Layout(sheet="female")).values.sum() == truth[:, 1].sum()

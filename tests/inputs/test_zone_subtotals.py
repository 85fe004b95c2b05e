"""A subtotal that has a code like any zone's is asked about, unless chance could have made it."""

import pytest

from tests.inputs.studies import remedied, said, study_in, targets

WARDS = [(412, 388), (275, 301), (530, 467), (198, 240), (351, 322), (289, 264)]
LAYOUTS = {
    "tidy": ("zone,SEX,count", "{0},f,{1}\n{0},m,{2}"),
    "wide": ("zone,f,m", "{0},{1},{2}"),
    "one large count a zone": ("zone,persons", "{0},{3}"),
}


def table_of(rows, layout):
    head, line = LAYOUTS[layout]
    lines = (line.format(101 + at, f, m, 11 * f + 12 * m) for at, (f, m) in enumerate(rows))
    return "\n".join([head, *lines])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("parts", "at"), [(2, 0), (3, 3), (4, 4)])
def test_the_sum_of_a_few_zones_is_asked_about(tmp_path, layout, parts, at):
    subtotal = tuple(map(sum, zip(*WARDS[:parts], strict=True)))
    study = study_in(tmp_path, t=table_of([*WARDS[:at], subtotal, *WARDS[at:]], layout))
    question, zones = f'"{101 + at}" may be a total', {str(code) for code in range(101, 108)}
    assert set(targets(remedied(study, question, "No"), "t")) == zones - {str(101 + at)}
    assert set(targets(remedied(study, question, "Yes"), "t")) == zones


@pytest.mark.parametrize("layout", ["tidy", "wide"])
def test_small_counts_that_add_up_by_chance_are_zones(tmp_path, layout):
    study = study_in(tmp_path, t=table_of([(3, 5), (4, 2), (7, 7), (6, 3), (2, 4), (5, 8)], layout))
    assert not said(study, "may be a total")
    assert len(targets(study, "t")) == 6

"""Each kind of reason, on the four households of `tests.inputs.studies`."""

import numpy as np

import popsynth
from popsynth import inputs
from popsynth.run import reasons
from popsynth.run.summary import misses
from tests.inputs.studies import CROSSWALK, TENURE, study_in

# The only renters are a household of two, so two renters cannot both live alone.
RENTERS_ALONE = {"tenure": "zone,TENURE,count\na,rent,2", "size": "zone,SIZE,count\na,1,2\na,2+,0"}


def explained(study, *achieved, kept=None):
    """The reasons for these counts, from a model that made only the `kept` households, if any."""
    loaded = inputs.load(study)
    pool, sample = loaded.sample, None
    if kept:
        pool, sample = pool.take(np.array(kept)), pool
    counts = [np.array(each, float) for each in achieved]
    found = reasons.explain(
        loaded.controls, counts, pool, loaded.geography, study.allocation, sample=sample
    )
    return found.tolist()


def kinds(found):
    return [reason.partition(":")[0] for reason in found]


def test_a_cell_that_the_sample_lacks(tmp_path):
    study = study_in(tmp_path, size="zone,SIZE,count\na,1-3,5\na,4+,2")
    for kept in (None, [0, 1]):
        assert explained(study, [[7, 0]], kept=kept) == [
            "Not in the sample: it makes up for a cell of size that nobody could fill.",
            "Not in the sample: no record falls in the cell.",
        ]


def test_a_cell_that_only_another_area_has(tmp_path):
    study = study_in(tmp_path, tenure=TENURE, crosswalk=CROSSWALK)
    found = explained(study, [[6, 4], [5, 0]])
    assert found[3] == "Not in the sample: only other sample areas have records in the cell."


def test_a_cell_that_the_model_lost(tmp_path):
    study = study_in(tmp_path, tenure=TENURE)
    found = explained(study, [[10, 0], [5, 0]], kept=[0, 2, 3])
    assert kinds(found) == [reasons.LOST] * 4
    assert "the sample has records in the cell" in found[1]


def test_a_combination_that_the_model_lost(tmp_path):
    # It has owners and households of two, but not the one that is both.
    tables = {"tenure": "zone,TENURE,count\na,own,2\na,rent,0", "size": "zone,SIZE,count\na,2,2"}
    found = explained(study_in(tmp_path, **tables), [[0, 2]], [[2]], kept=[0, 1, 3])
    assert kinds(found) == [reasons.LOST, reasons.LOST, ""]


def test_a_fraction_is_rounded_whether_or_not_the_pool_has_the_cell(tmp_path):
    study = study_in(tmp_path, tenure="zone,TENURE,count\na,own,5.7\na,rent,0.3")
    for kept in (None, [0, 2, 3]):
        assert kinds(explained(study, [[6, 0]], kept=kept)) == [reasons.ROUNDING] * 2


def test_controls_that_no_mix_can_meet(tmp_path):
    study = study_in(tmp_path, **RENTERS_ALONE)
    for kept in (None, [0, 1]):
        assert kinds(explained(study, [[0]], [[2, 0]], kept=kept)) == [reasons.CONFLICT, "", ""]
    assert set(kinds(misses(popsynth.synthesize(study))["reason"])) == {reasons.CONFLICT}


def test_a_miss_that_need_not_have_been(tmp_path):
    found = explained(study_in(tmp_path, tenure=TENURE), [[7, 3], [3, 2]])
    assert kinds(found) == [reasons.GAVE_UP, reasons.GAVE_UP, "", ""]


def test_a_large_run_claims_no_conflict_that_was_not_proved(tmp_path, monkeypatch):
    monkeypatch.setattr(reasons, "_MAX_TARGETS", 2)
    found = explained(study_in(tmp_path, **RENTERS_ALONE), [[0]], [[2, 0]])
    assert kinds(found) == [reasons.GAVE_UP, "", ""]
    assert found[0].endswith("There may be none.")


def test_bounds_are_named_where_the_search_gave_up(tmp_path):
    study = study_in(tmp_path, tenure=TENURE, also={"allocation": {"max_factor": 2}})
    assert "within the study's max_factor" in explained(study, [[7, 3], [3, 2]])[0]

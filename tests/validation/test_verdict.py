"""Spoiled populations and references: each is caught, by the check that names its fault."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from popsynth import Run, import_population, synthesize
from popsynth.cli import main
from popsynth.plots.agreement import match_dots
from popsynth.scenarios.apply import apply_scenario
from popsynth.study.references import ReferenceSettings
from popsynth.study.scenario import Scenario
from popsynth.validation import Validation
from popsynth.validation.verdict import verdict
from popsynth.validation.zone_fit import control_error
from tests.validation.town import (
    HEALTH,
    IDLE,
    PART_TIME,
    WORKING,
    ZONES,
    counts,
    halved,
    people,
    with_slots,
)

pytestmark = pytest.mark.filterwarnings("ignore::popsynth.InputWarning")
TRUTH, SURVEY = people(1, 30_000), people(7, 4000)
RANDOM = np.random.default_rng(0)
ODD = TRUTH.zone.isin(ZONES[::2])


def judged(run, frame, **settings):
    validation = Validation(run)
    reference = ReferenceSettings.checked({"file": frame, "title": "Ref"} | settings)
    return verdict(validation, *validation.usable([reference]))


def by_work(frame):
    return counts(frame, "zone", "AGE", "WORK")


def faults(found):
    return {check.name: check.grade for check in found.checks if check.grade != "good"}


def sorted_by_zone(frame, name):
    """The same shares over all, but each zone has nearly one category."""
    return frame.sort_values("zone").assign(**{name: np.sort(frame[name].to_numpy())})


SPOILED = {
    "zones reversed": (
        by_work(TRUTH.assign(zone=TRUTH.zone.map(dict(zip(ZONES, ZONES[::-1], strict=True))))),
        "Ref: by zone",
    ),
    "counts doubled": (by_work(pd.concat([TRUTH, TRUTH])), "Ref: totals"),
    "counts halved": (by_work(TRUTH[::2]), "Ref: totals"),
    "one area, doubled": (counts(pd.concat([TRUTH, TRUTH]), "AGE", "WORK"), "Ref: totals"),
    "people in other zones": (
        by_work(pd.concat([TRUTH[ODD], TRUTH[ODD][::2], TRUTH[~ODD][::2]])),
        "Ref: totals",
    ),
    "work sorted into zones": (by_work(sorted_by_zone(TRUTH, "WORK")), "Ref: by zone"),
    "work untied from age": (
        by_work(TRUTH.assign(WORK=RANDOM.permutation(TRUTH.WORK))),
        "Ref: cross-tables",
    ),
    "a survey of other work": (SURVEY.assign(WORK=SURVEY.WORK.replace({IDLE: WORKING})), "Ref"),
    "and under another name": (
        SURVEY.assign(job=SURVEY.WORK.replace({IDLE: WORKING})).drop(columns="WORK"),
        "Ref",
    ),
    "a survey sorted into zones": (sorted_by_zone(SURVEY, "WORK"), "Ref: by zone"),
    "a survey untied": (SURVEY.assign(WORK=RANDOM.permutation(SURVEY.WORK)), "Ref: cross-tables"),
}


@pytest.mark.parametrize("name", SPOILED)
def test_a_spoiled_reference_is_caught_and_named(run, name):
    frame, check = SPOILED[name]
    found = judged(run, frame)
    assert faults(found).get(check) == "poor"
    assert check in found.headline
    assert found.checks[0].grade == "poor"


@pytest.mark.parametrize("frame", [by_work(TRUTH), counts(TRUTH, "WORK"), SURVEY, SURVEY[:150]])
def test_a_true_reference_finds_no_fault(run, frame):
    assert faults(judged(run, frame)) == {}


def test_a_year_does_not_drop_a_survey_from_a_run_without_years(run):
    assert judged(run, SPOILED["a survey of other work"][0], zone="2030").grade == "poor"


def test_what_is_not_used_is_listed(run):
    found = judged(run, SURVEY.assign(pets=RANDOM.choice(["cat", "dog"], len(SURVEY))))
    assert "Ref: No attribute of the sample is matched to pets." in found.not_checked
    assert "elsewhere" in " ".join(judged(run, SURVEY, zone="elsewhere").not_checked)
    assert judged(run, pd.DataFrame({"pets": ["cat", "cat", "dog"]})).grade == "fair"


def test_a_large_guess_cannot_make_a_table_agree(run):
    busy = by_work(TRUTH.assign(WORK=WORKING))
    assert faults(judged(run, busy)) == {"Ref: guesses": "fair"}
    assert not faults(judged(run, busy, merge={"WORK": {WORKING: [IDLE, PART_TIME]}}))


def test_the_zones_that_a_reference_lacks_are_listed(run):
    share = (run.persons["zone"] == ZONES[0]).mean()
    line = f"Ref: It says nothing of the zones where {share:.0%} of the people live."
    assert line in judged(run, by_work(TRUTH[TRUTH.zone != ZONES[0]])).not_checked
    assert "Ref" not in " ".join(judged(run, by_work(TRUTH)).not_checked)


def test_a_column_can_be_matched_by_hand(run):
    other = SURVEY.assign(x=np.where(SURVEY.index % 10, "f", "?")).drop(columns="SEX")
    assert judged(run, other, attributes={"x": ""}).grade == "good"
    assert judged(run, other, attributes={"x": "SEX"}).grade == "poor"


def test_a_table_of_some_people_is_compared_with_those(run, tmp_path):
    adults = counts(TRUTH[TRUTH.AGE != "0-19"], "zone", "WORK")
    assert judged(run, adults).grade == "poor"
    assert judged(run, adults, where="age != '0-19'").grade == "good"


def test_a_references_condition_on_a_zone_is_sent_to_the_setting_for_zones(run):
    reference = ReferenceSettings.checked({"file": TRUTH, "where": f"zone == '{ZONES[0]}'"})
    _, (problem,) = Validation(run).usable([reference])
    assert "names zone, which is a level of zones" in problem.cause
    assert problem.setting == "references.zone"


def test_without_a_reference_it_says_what_nothing_shows(run):
    found = verdict(Validation(run))
    (line,) = found.not_checked
    assert f"WORK and {HEALTH} are right by zone" in line
    assert (found.grade, "every check" in found.headline) == ("good", False)
    assert judged(run, TRUTH).headline == "This population passes every check."


def test_spoiled_populations_are_caught_and_named(run):
    assert "Attributes" in faults(verdict(Validation(with_slots(run, halved(run, "WORK", IDLE)))))
    slots, starts = run.population.slots.copy(), run.population.starts
    slots[starts[0] : starts[1] : 2] = slots[0]
    (check,) = (
        c for c in verdict(Validation(with_slots(run, slots))).checks if c.name == "Respondents"
    )
    assert check.grade == "fair"
    assert f"In {ZONES[0]}, two make up 5" in check.detail


def test_a_cut_file_is_not_vouched_for(run, tmp_path):
    copy = shutil.copytree(run.folder, tmp_path / "run")
    (copy / "persons.csv").write_bytes((copy / "persons.csv").read_bytes()[:5000])
    assert faults(Run.open(copy).validate()) == {"Files": "poor"}


def test_a_levers_totals_do_not_dilute_the_misses(run):
    table = counts(TRUTH, "zone", "AGE", "SEX")
    clash = counts(TRUTH, "zone", "SEX").eval("count = count + 20 * (2 * (SEX == 'f') - 1)")
    base = synthesize(run.study.updated(controls=[table, clash]))
    lever = {"kind": "share", "attribute": "WORK", "categories": [IDLE], "points": 0.1}
    changed = apply_scenario(base, Scenario(levers=[lever]))
    assert len(changed.controls) > len(base.controls)
    assert control_error(changed) >= 0.99 * control_error(base) > 0.005


def test_adding_people_with_no_miss_spoils_no_run(run):
    more = pd.DataFrame({"zone": ZONES[0], "AGE": ["0-19", "20-64", "65+"], "count": [0, 0, 900]})
    study = run.study.updated(controls=[more], repopulate={"mode": "add"})
    found = synthesize(study, base=run).validate()
    assert found.grade == "good"
    assert "Unchanged zones: attributes" in [check.name for check in found.checks]


@pytest.mark.parametrize(("changed", "grade"), [(ZONES[:1], "poor"), (ZONES[-3:], "good")])
def test_a_bases_faults_stand_until_their_zones_are_made_anew(run, changed, grade):
    table = counts(TRUTH, "zone", "AGE", "SEX")
    clash = counts(TRUTH, "zone", "SEX")
    clash["count"] += np.where(clash.SEX == "f", 500, -500) * clash.zone.isin(ZONES[-3:])
    base = synthesize(run.study.updated(controls=[table, clash]))
    assert base.validate().grade == "poor"
    study = run.study.updated(controls=[table[table.zone.isin(changed)]], repopulate={})
    assert synthesize(study, base=base).validate().grade == grade


def test_a_generators_impossible_people_are_caught_and_named(tmp_path):
    young = SURVEY.AGE == "0-19"
    sample = SURVEY.assign(WORK=SURVEY.WORK.mask(young, IDLE)).drop(columns="zone")
    training = {"preset": "quick", "epochs": 1}
    made = {
        learn: synthesize(
            persons=sample, size=3000, method="wgan", training=training, rules={"learn": learn}
        )
        for learn in (False, True)
    }
    (check,) = (each for each in made[False].validate().checks if each.name == "Impossible people")
    working = made[False].persons.query("AGE == '0-19' and WORK != @IDLE")
    assert (check.grade, f"{len(working):,} persons" in check.finding) == ("poor", True)
    assert "Impossible people" not in faults(made[True].validate())


def test_the_command_line_gives_the_verdict_first_or_as_json(run, capsys):
    for flags in ([], ["--json"]):
        with pytest.raises(SystemExit, match="0"):
            main(["validate", str(run.folder), *flags])
        out = capsys.readouterr().out
        assert out.lstrip().startswith("{" if flags else "This population")
    said = json.loads(out)
    assert (said["grade"], said["checks"][0]["name"]) == ("good", "Controls")


def test_an_import_is_judged_by_references_and_never_by_itself(run, tmp_path, capsys):
    imported = import_population(persons=TRUTH).save(tmp_path / "imported")
    assert faults(imported.validate()) == {"Evidence": "fair"}
    assert judged(imported, SURVEY).grade == "good"
    SURVEY.to_csv(survey := tmp_path / "survey.csv", index=False)
    folders = [str(imported.folder), str(run.folder)]
    for words in (["validate", folders[0]], ["compare", *folders, "--reference", str(survey)]):
        with pytest.raises(SystemExit, match="0"):
            main(words)
        out = capsys.readouterr().out
        assert "weighted sample" not in out
        assert "0.00%" not in out


def test_the_picture_leads_with_the_attribute_that_is_wrong_by_zone(run):
    found = judged(run, by_work(sorted_by_zone(TRUTH, "WORK")))
    worst = found.matches[0]
    assert (worst.attribute, worst.against) == ("WORK", "Ref: by zone")
    assert f"matches by {worst.found:.1%} within zones" in " ".join(found.table()["Finding"])
    ours, chance = match_dots(found.matches).data
    assert ours.x[0] == worst.found < 0.8 < worst.chance == chance.x[0]

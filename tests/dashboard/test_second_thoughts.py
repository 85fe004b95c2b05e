"""A planner who changes their mind: no setting outlives its subject, and no work is lost."""

import threading

import pytest

from popsynth import inputs, synthesize
from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.tasks import synthesize as run_task
from popsynth.dashboard.workspace import Workspace
from popsynth.inputs.controls.edits import with_control_files, without_control
from popsynth.inputs.sample import edits
from popsynth.inputs.sample.edits import band_starts
from popsynth.study import Study
from popsynth.study.sections import SampleSettings
from tests.dashboard.tab import Tab
from tests.faults.village import ended, shapes, write_village
from tests.inputs.studies import CROSSWALK, study_in, targets

OWNERS = "zone,TENURE,count\na,Owners,6\na,Tenants,4\nb,Owners,3\nb,Tenants,2"
MATCHED = {"categories": {"TENURE": {"Owners": ["own"], "Tenants": ["rent"]}}}


@pytest.fixture
def village(tmp_path):
    return Workspace().create(write_village(tmp_path).copy_to)


def finished(stored):
    job = run_task.start(stored, stored.study)
    assert ended(job) == "done"
    return job


def is_out_of_date(tab):
    return any("Out of date" in text for text in tab.words("warning"))


def test_a_corrected_workbook_is_read_afresh(shared):
    folder = shared / "faults" / "workbooks"
    sample = {name: folder / f"{name}.csv" for name in ("persons", "households")}
    layout = {"sheet": "Cars", "area": "1:8"}
    study = Study(sample=sample, controls=[{"file": folder / "wards.xlsx", "layout": layout}])
    study = with_control_files(study, [folder / "corrected" / "wards.xlsx"])
    (table,) = inputs.load(study).controls
    assert (len(table.zones), table.targets.sum()) == (6, 6645)


def test_a_removed_sample_takes_its_settings_along_and_undo_brings_all_back(village, tmp_path):
    before, content = village.study, village.study.sample.persons.read_bytes()
    tab = Tab("Sample", village)
    tab.click("remove-persons")
    assert village.study.sample == SampleSettings(households=before.sample.households)
    assert not before.sample.persons.exists()
    tab.click("undo")
    assert (village.study, before.sample.persons.read_bytes()) == (before, content)
    assert not village.can_undo


def test_a_removed_table_takes_its_matching_along_and_only_once(tmp_path):
    study = study_in(tmp_path, one=OWNERS, two=OWNERS, also=MATCHED)
    first = inputs.review(study).sources[0]
    study = without_control(without_control(study, first), first)
    assert (len(study.controls), study.categories) == (1, MATCHED["categories"])
    assert without_control(study, inputs.review(study).sources[0]).categories == {}


def test_matching_and_region_follow_a_rename_and_back(tmp_path):
    also = MATCHED | {"preparation": {"region": {"TENURE": ["own", "rent"]}}}
    some = ("zone,count\na,6\nb,3", {"where": "TENURE == 'own'"})
    study = study_in(tmp_path, homes=OWNERS, some=some, crosswalk=CROSSWALK, also=also)
    changed = edits.renamed(edits.renamed(study, "TENURE", "OWN"), "district", "part")
    assert changed.preparation.region == {"OWN": ["own", "rent"]}
    assert inputs.load(changed).geography.sample_area == "district"
    assert targets(changed, "homes")["a"] == {"OWN=Owners": 6, "OWN=Tenants": 4}
    assert targets(edits.renamed(changed, "OWN", "TENURE"), "homes") == targets(study, "homes")


def test_matching_and_region_follow_a_merge_and_back(tmp_path):
    sizes = "zone,SIZE,count\na,1,2\na,2,3\na,3,5"
    study = study_in(
        tmp_path, sizes=sizes, also={"preparation": {"region": {"SIZE": ["1", "2", "3"]}}}
    )
    changed = edits.merged(study, "SIZE", ["2", "3"], "several")
    assert changed.preparation.region == {"SIZE": ["1", "several"]}
    assert synthesize(changed).households.SIZE.value_counts().to_dict() == {"several": 8, "1": 2}
    assert edits.unmerged(changed, "SIZE", "several") == study


def test_a_rename_that_another_needs_cannot_be_removed_first(village):
    village.change(lambda own: edits.renamed(edits.renamed(own, "SEX", "G"), "WORK", "SEX"))
    before, tab = village.study, Tab("Sample", village)
    tab.click("step-SEX is renamed G.")
    assert village.study == before
    assert tab.words("error")
    tab.click("step-WORK is renamed SEX.")
    tab.click("step-SEX is renamed G.")
    assert village.study.sample.rename == {}


def test_a_column_is_replaced_only_on_request(village):
    tab = Tab("Sample", village)
    tab.unfold("Shaping the sample")
    tab.set("text_input", "New household attribute", "cars", run=False)
    tab.click("Add the attribute")
    assert "has a column CARS already" in tab.words("error")[0]
    assert not village.study.sample.derive


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("12,500", [12_500]),
        ("0, 12,500, 1,000,000", [0, 12_500, 1e6]),
        ("0,18,65", [0, 18, 65]),
        ("0,100,200", [0, 100, 200]),
    ],
)
def test_bands_as_typed(text, starts):
    assert band_starts(text) == starts


@pytest.mark.parametrize(
    ("answer", "names"), [("Replace it", ["cars.csv"]), ("Keep both", ["cars.csv", "cars (2).csv"])]
)
def test_a_second_file_of_one_name_waits_for_an_answer(village, tmp_path, answer, names):
    (tmp_path / "cars.csv").write_text("zone,CARS,count\n01,0,1\n01,1+,4\n02,0,1\n02,1+,2\n")
    before, tab = village.study, Tab("Controls", village)
    tab.upload("controls", tmp_path / "cars.csv")
    assert village.study == before
    tab.click(answer)
    files = [own.file for own in village.study.controls if "cars" in own.file.name]
    assert [file.name for file in files] == names
    assert files[-1].read_bytes() == (tmp_path / "cars.csv").read_bytes()


def test_epochs_can_be_cleared_and_give_way_to_a_preset(village):
    village.update(method="wgan", training={"epochs": 7})
    tab = Tab("Synthesize", village)
    tab.set("number_input", "Epochs", None)
    assert village.study.training.epochs is None
    tab.set("number_input", "Epochs", 9)
    assert village.study.training.epochs == 9
    tab.set("selectbox", "Training", ("quick",))
    assert (village.study.training.preset, village.study.training.epochs) == ("quick", None)


def test_persons_only_is_not_carried_to_a_method_of_households(village):
    village.update(method="wgan")
    tab = Tab("Synthesize", village)
    tab.set("checkbox", "Persons only", True)
    tab.set("toggle", "No households", True)
    tab.set("radio", "Method", "resample")
    tab.click("Make the population")
    (job,) = jobs.jobs_of(village)
    assert (ended(job), job.study.sample.persons_only) == ("done", False)


def test_survey_weighting_needs_no_method(village):
    village.update(method="wgan", allocation={"weights_only": True})
    Tab("Synthesize", village).click("Weight the survey")
    assert [ended(job) for job in jobs.jobs_of(village)] == ["done"]


def test_a_job_that_is_under_way_is_not_started_again(village, monkeypatch):
    held = threading.Event()
    monkeypatch.setattr(tasks, "_run", lambda *_: held.wait(60))
    first, second = (run_task.start(village, village.study) for _ in range(2))
    other = run_task.start(village, village.study.updated(seed=5))
    held.set()
    assert first == second != other
    assert {ended(first), ended(other)} == {"done"}


def test_start_again_uses_the_corrected_study(village):
    village.update(sample={"keep_persons": "HEIGHT > 2"})
    job = run_task.start(village, village.study)
    assert ended(job) == "failed"
    village.update(sample={"keep_persons": None})
    Tab("Synthesize", village).click("Start again")
    assert ended(job) == "done"


def test_a_run_is_out_of_date_until_the_change_is_undone(village):
    finished(village)
    village.update(name="Another name")
    assert not is_out_of_date(Tab("Results", village))
    village.update(controls=village.study.controls[:1])
    tab = Tab("Results", village)
    assert is_out_of_date(tab)
    tab.click("undo")
    assert not is_out_of_date(tab)


def test_an_export_is_not_offered_with_other_settings_than_the_page_shows(village):
    village.update(geography={"shapes": village.add_file("zones.geojson", shapes())})
    finished(village)
    tab = Tab("Results", village)
    tab.set("segmented_control", "Format", "matsim")
    tab.click("Make the MATSim files")
    assert ended(jobs.latest(village, "export")) == "done"
    tab.reload()
    assert not is_out_of_date(tab)
    tab.set("text_input", "Coordinate system of your network", "EPSG:3035")
    assert is_out_of_date(tab)
    tab.click("remove-export-shapes")
    assert village.study.geography.shapes is None

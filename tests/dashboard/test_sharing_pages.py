"""From a confidential survey's Results to the receiver's, without a browser."""

import io

import pytest

from popsynth.dashboard import jobs
from popsynth.dashboard.tasks import export, share, synthesize, trial
from popsynth.dashboard.workspace import Workspace
from popsynth.export.downloads import zipped
from tests.dashboard.tab import Tab
from tests.dashboard.test_second_thoughts import ended
from tests.sharing.survey import write_study


@pytest.fixture
def stored(tmp_path):
    stored = Workspace().create(write_study(tmp_path).copy_to)
    assert ended(synthesize.start(stored, stored.study)) == "done"
    return stored


def downloads(tab):
    return [button.label for button in tab.app.get("download_button")]


def test_copies_are_asked_about_and_a_generative_method_is_offered(stored):
    tab = Tab("Results", stored)
    assert not downloads(tab)
    tab.click("Make new people instead")
    assert stored.study.method == "autoregressive"


def test_a_sample_that_is_said_to_be_public_is_not_asked_about(stored):
    Tab("Sample", stored).set("toggle", "This sample is public: anyone may see its records", True)
    assert ended(synthesize.start(stored, stored.study)) == "done"
    assert "Population as CSV" in downloads(Tab("Results", stored))


def test_a_population_is_coarsened_shared_and_opened_by_its_receiver(stored):
    tab = Tab("Results", stored)
    tab.app.checkbox[0].check()
    tab.reload()
    tab.click("Share this population")
    assert ended(jobs.latest(stored, trial.KIND)) == "done"
    tab.reload()
    tab.set("multiselect", "Leave out", ["income"])
    now, before = (float(own.replace("\\", "")) for own in tab.app.table[0].value.iloc[0, 3:5])
    assert now < before == 100
    assert [own.value for own in tab.app.selectbox if "Sensitive" in own.label] == ["work"]
    tab.set("multiselect", "Leave out", [])
    assert [own.value for own in tab.app.selectbox if "Sensitive" in own.label] == ["income"]
    tab.set("multiselect", "Leave out", ["income"])
    tab.click("Make the shared folder")
    job = jobs.latest(stored, share.KIND)
    assert ended(job) == "done"
    tab.reload()
    assert "Download the shared folder" in downloads(tab)
    tab.set("multiselect", "Leave out", ["income", "zone"])
    assert "Download the shared folder" not in downloads(tab)
    assert "Fully disclosing" in Tab("Validate", stored, view="Disclosure risk").words("error")[0]

    archive = io.BytesIO(zipped(job.output / share.FILES))
    theirs = share.receive(Workspace(), archive, "shared.zip").stored
    for title in ("Results", "Explore", "Validate"):
        tab = Tab(title, theirs)
        assert not tab.words("error")
    assert downloads(tab) == ["Report", "Risk sheet"]
    assert "shared without its survey" in Tab("Scenarios", theirs).words("error")[0]


def test_activitysim_files_wait_for_an_answer_about_incomes(stored):
    tab = Tab("Results", stored)
    tab.app.checkbox[0].check()
    tab.reload()
    (formats,) = (own for own in tab.app.get("button_group") if own.label == "Format")
    formats.set_value("activitysim")
    tab.reload()
    for income in (("income",), ("",)):
        tab.set("selectbox", "Household income (`income`)", income)
        tab.click("Make the ActivitySim files")
        assert "First answer" in tab.words("error")[0]
        assert not jobs.latest(stored, export.KIND)
    tab.set("number_input", "Invented income", 30_000)
    tab.click("Make the ActivitySim files")
    assert ended(job := jobs.latest(stored, export.KIND)) == "done"
    assert "30,000" in (job.output / export.FILES / "INCOMES_ARE_INVENTED.txt").read_text()
    tab.reload()
    assert "Download the files" in downloads(tab)

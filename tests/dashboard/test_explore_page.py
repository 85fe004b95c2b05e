"""Asking, saving and reopening questions on Explore."""

import pandas as pd
import pytest

from popsynth.dashboard import jobs
from popsynth.dashboard.workspace import Workspace
from popsynth.pipeline import synthesize
from popsynth.study import Study
from tests.dashboard.tab import Tab


@pytest.fixture
def stored():
    persons = pd.DataFrame({"age": [*range(90)] * 2, "job": ["*none*", "clerk", "nurse"] * 60})
    sizes = pd.DataFrame({"zone": ["A", "B"], "count": [900, 1800]})
    study = Study(sample={"persons": persons}, controls=[sizes])
    stored = Workspace().create(study.copy_to)
    job = jobs.create(stored, "synthesize", title="Base", lane="quick", study=stored.study)
    synthesize(job.study, job.output)
    job.update(status="done")
    return stored


def said(tab):
    return next(text for text in tab.words("markdown") if "In the whole area" in text)


def test_a_question_is_clicked_together_saved_and_opened_first_next_time(stored):
    tab = Tab("Explore", stored)
    assert said(tab).startswith("Persons with job *none*, as a share of all persons.")
    tab.set("multiselect", "Pick them by", ["age"])
    tab.set("number_input", "age from", 75.0)
    tab.set("selectbox", "Figure", ((None, None),))
    assert said(tab).startswith("Persons with age 75 or more. In the whole area there are 450 (")
    tab.set("text_input", "Title", "The oldest", run=False)
    tab.click("Save the question")
    (saved,) = stored.study.questions
    assert (saved.title, saved.who, saved.level) == ("The oldest", {"age": ["75.."]}, "zone")

    again = Tab("Explore", stored)
    assert said(again) == said(tab)
    again.click("Remove")
    assert stored.study.questions == []
    assert said(again) == said(tab)


def test_a_question_that_the_run_cannot_answer_gives_way_to_one_that_it_can(stored):
    stored.update(questions=[{"who": {"pets": ["cat"]}}, {"mean": "age"}])
    assert "Mean age of persons. In the whole area it is 44.5 (" in said(Tab("Explore", stored))
    tab = Tab("Explore", stored, question='{"by": ["pets"]}')
    assert "cannot answer" in tab.words("warning")[0]
    assert said(Tab("Explore", stored, question="{")).startswith("Mean age")
    Tab("Explore", stored, question='{"who": {"pets": ["cat"]}}').click("Remove that question")
    assert [own.mean for own in stored.study.questions] == ["age"]

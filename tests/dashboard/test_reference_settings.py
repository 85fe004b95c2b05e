"""Correcting a reference on Validate."""

import numpy as np
import pytest

from popsynth.dashboard import jobs
from popsynth.dashboard.workspace import Workspace
from popsynth.pipeline import synthesize
from tests.dashboard.tab import Tab
from tests.validation.town import WORKING, counts, people, write_town

TRUTH = people(1, 30_000)


@pytest.fixture
def opened(tmp_path):
    def with_reference(text):
        (tmp_path / "reference.csv").write_text(text)
        stored = Workspace().create()
        study = write_town(tmp_path).updated(references=[{"file": tmp_path / "reference.csv"}])
        stored.change(lambda _: study)
        job = jobs.create(stored, "synthesize", title="Resample", lane="quick", study=study)
        synthesize(study, job.output)
        job.update(status="done")
        return Tab("Validate", stored, view="Attributes")

    return with_reference


def test_a_tables_question_is_answered_by_a_button(opened):
    women = counts(TRUTH[TRUTH.SEX == "f"], "zone", "WORK")
    tab = opened("F persons by work\n" + women.to_csv(index=False))
    assert "may not count everyone" in tab.words("error")[0]
    tab.click(next(b.label for b in tab.app.button if b.label.startswith("Only those")))
    assert (tab.words("error"), tab.stored.study.references[0].where) == ([], "SEX == 'f'")


def test_a_column_is_matched_and_a_subset_typed(opened):
    survey = people(7, 500).assign(x=lambda own: np.where(own.WORK == WORKING, "a", "b"))
    tab = opened(survey.drop(columns="WORK").to_csv(index=False))
    for kind, label, value in (
        ("selectbox", "Its x is", ("WORK",)),
        ("text_input", "Or only those where", "AGE != '0-19'"),
    ):
        tab.app.session_state["corrections-False"] = True
        tab.reload()
        tab.app.session_state["corrections-False"] = True
        tab.set(kind, label, value)
    (reference,) = tab.stored.study.references
    assert (reference.attributes, reference.where) == ({"x": "WORK"}, "AGE != '0-19'")

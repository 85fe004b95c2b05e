"""Questions against the same counts made with pandas, and answers in files and in the report."""

import io

import pandas as pd
import pytest

import popsynth
from popsynth.errors import InputError
from popsynth.estimates import ask
from popsynth.estimates.views import View
from popsynth.export.answer_files import answer_excel, passed_on
from popsynth.export.report import question_sections
from popsynth.run.rows import csv_bytes
from popsynth.study import Study
from popsynth.study.questions import Question
from tests.faults.village import exit_code


@pytest.fixture(scope="module")
def people(run):
    return run.persons.merge(run.households.drop(columns=["zone", "district"]))


def test_shares_of_all_of_those_picked_and_of_their_group(run, people):
    working = people.work == "yes"
    by_age = working.groupby(people.age, observed=True)
    expected = {
        "all": by_age.sum() / len(people),
        "picked": by_age.sum() / working.sum(),
        "group": by_age.mean(),
    }
    for share, shares in expected.items():
        found = run.estimate(where="work = 'yes'", by="age", share=share)
        assert found.estimate.tolist() == pytest.approx(shares.tolist())


def test_households_are_picked_by_a_member_who_meets_every_condition(run, people):
    who = {"AGE": ["65+"], "work": ["yes"], "income": ["20000..30000"]}
    found = ask(run, Question(count="households", who=who)).table
    picked = people.query("age == '65+' and work == 'yes' and 20000 <= income <= 30000")
    assert found.estimate[0] == picked.household_id.nunique() < len(picked)
    assert found.respondents[0] == picked.sample_id.nunique()


def test_an_amount_is_split_into_bands_on_request(run):
    found = ask(run, Question(count="households", by=["income"], banded=True)).table
    assert 10 < len(found) <= 24
    low, high = map(float, found.income[3].split(" to "))
    assert found.estimate[3] == run.households.income.between(low, high).sum()


def test_a_figure_of_few_respondents_is_too_unsure_and_never_the_headline(run):
    least = run.households.income.drop_duplicates().nlargest(12).min()
    view = View.first(ask(run, Question(who={"income": [f"{least}.."]}, level="zone")))
    assert view.rows.unsure.all()
    assert "Of 40 figures, all are too unsure to use." in view.sentence()
    assert "most are" not in view.sentence()


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"who": {"tenure": ["lease"]}}, 'no tenure "lease"'),
        ({"mean": "income", "share": "all"}, "a mean or a share"),
        ({"by": ["zone"]}, "zone is not an attribute"),
    ],
)
def test_a_question_that_cannot_be_answered(run, asked, cause):
    with pytest.raises(InputError, match=cause):
        ask(run, Question(**asked))


def test_the_command_prints_csv_and_its_notes_apart(run, tmp_path, capsys):
    folder = run.save(tmp_path / "run").folder
    assert exit_code("estimate", folder, "--by", "work", "--level", "district") == 0
    out, err = capsys.readouterr()
    found = pd.read_csv(io.StringIO(out))
    assert [*found] == ["district", "work", "estimate", "low", "high", "respondents"]
    assert found.values.tolist() == run.estimate(by="work", level="district").values.tolist()
    assert "taken as true" in err


def test_a_label_is_never_a_formula_in_a_download():
    persons = pd.DataFrame({"job": ["=SUM(A1)", "{=A1}", "clerk"] * 9})
    found = ask(
        popsynth.synthesize(persons=persons, size=90, sample={"public": True}), Question(by=["job"])
    )
    assert b"'=SUM(A1)" in csv_bytes(found.table)
    sheet = pd.read_excel(io.BytesIO(answer_excel(found)))
    assert dict(zip(sheet.job, sheet.Persons, strict=True)) == dict.fromkeys(persons.job, 30)


@pytest.mark.parametrize("public", [False, True])
def test_the_report_leaves_out_what_rests_on_a_few_confidential_respondents(public):
    jobs = ["clerk"] * 20 + ["nurse"] * 20 + ["mayor"] * 2
    run = popsynth.synthesize(
        persons=pd.DataFrame({"job": jobs}), size=420, sample={"public": public}
    )
    study = Study(questions=[{"by": ["job"]}, {"title": "Gone", "by": ["pets"]}])
    answered, gone = question_sections(run, study)
    (_, chart, _), topic = answered.blocks
    assert ("mayor" in chart.to_json()) == ("mayor" in topic.table.job.tolist()) == public
    assert ("1 of the figures rest on under 3" in answered.lead) != public
    assert (gone.title, gone.lead) == ("Gone", "This run cannot answer it.")


def test_a_download_blanks_what_rests_on_a_few_confidential_respondents(region, run):
    question = Question(who={"income": ["70000.."]}, level="zone")
    for found in (ask(run, question), ask(run, question, region.run(seed=1))):
        is_thin = found.records < 3
        assert 0 < is_thin.sum() < len(is_thin)
        csv = pd.read_csv(io.BytesIO(csv_bytes(passed_on(found)[0].table)))
        for table in (csv, pd.read_excel(io.BytesIO(answer_excel(found)))):
            assert table.set_index("zone").isna().eq(is_thin, axis=0).all(axis=None)

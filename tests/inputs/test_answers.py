"""An answer settles its own question, and no other."""

from popsynth import inputs
from popsynth.inputs.controls.edits import with_control_files
from popsynth.study import Study
from tests.inputs.studies import remedied, said, study_in

PERSONS = "AGE,SEX\n" + "\n".join(f"{age},{sex}" for age in [*range(90), 999] for sex in "fm")
AGES = "zone,AGE,count\na,0-17,20\na,15-29,25\na,18-64,60\na,65+,20"


def ages(folder, table=AGES):
    return study_in(folder, households=None, persons=PERSONS, ages=table, n="zone,persons\na,100")


def questions(study):
    errors = (problem.cause for problem in inputs.check(study) if problem.severity == "error")
    return [words for cause in errors for words in ("no answer", "overlap") if words in cause]


def test_each_question_needs_its_own_answer(tmp_path):
    study = ages(tmp_path)
    assert questions(study) == ["no answer", "overlap"]
    assert questions(remedied(study, "no answer", "real value")) == ["overlap"]
    study = remedied(study, "overlap", "Each is a control")
    assert questions(study) == ["no answer"]
    assert inputs.load(remedied(study, "no answer", "real value")).controls[0].targets.sum() == 125


def test_a_replaced_file_raises_its_own_questions(tmp_path):
    study = remedied(remedied(ages(tmp_path), "overlap", "Each is"), "no answer", "real value")
    ages(tmp_path, AGES.replace("25", "27.0"))
    assert not questions(study)
    ages(tmp_path, f"{AGES}\na,55-74,30")
    assert questions(study) == ["overlap"]


def test_counting_everyone_is_said_of_one_title(tmp_path):
    def titled(age):
        return study_in(tmp_path, t=f"Population aged {age} and over\nzone,f,m\na,30,20")

    study = remedied(titled(5), "title", "counts everyone")
    assert not said(study, "title")
    titled("16")
    assert said(study, "title")


def test_a_stored_as_given_holds_until_the_file_is_replaced(tmp_path):
    study = ages(tmp_path, (AGES, {"as_given": True}))
    study.save(tmp_path / "study.toml")
    study = Study.load(tmp_path / "study.toml")
    assert not questions(study)
    (newer := tmp_path / "newer" / "ages.csv").parent.mkdir()
    newer.write_text(AGES, encoding="utf-8")
    assert questions(with_control_files(study, [newer])) == ["no answer", "overlap"]

import numpy as np
import pandas as pd
import pytest

from popsynth import inputs
from popsynth.cli import main
from popsynth.generators.recommend import recommend
from popsynth.generators.rules import breaks_rules, rules_for
from popsynth.pipeline import synthesize
from popsynth.study.sections import GeneratorSettings
from popsynth.validation.impossible import impossible_people
from tests.generators import town

AGE_BANDS = ["0-4", "5-14", "15-24", "25-44", "45-64", "65+"]


def people(count, seed=0):
    """Marriage is asked from 15 and schooling from 3. A licence can be held from 18."""
    rng = np.random.default_rng(seed)
    age = rng.integers(0, 80, count)
    return pd.DataFrame(
        {
            "age": age,
            "marital": np.where(age < 15, "N", rng.integers(1, 7, count).astype(str)),
            "school": np.where(age < 3, "N", rng.integers(1, 13, count).astype(str)),
            "licence": np.where(age < 18, "no", rng.choice(["no", "car", "bike", "both"], count)),
            "side": rng.choice(["east", "west"], count),
        }
    )


def barred(frame, first, second):
    """Whether each pair of the two columns' values breaks a rule, as a table."""
    sample = town.persons_pool(**frame[[first, second]])
    grid = pd.MultiIndex.from_product([sample.categories(first), sample.categories(second)])
    pairs = town.persons_pool(**dict(grid.to_frame(name=[first, second]).reset_index(drop=True)))
    return pd.Series(breaks_rules(rules_for(sample, GeneratorSettings()), pairs), grid).unstack()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("column", "first"), [("marital", 15), ("school", 3)])
def test_200_records_teach_the_age_from_which_a_question_is_asked(column, first, seed):
    found = barred(people(200, seed), "age", column)
    is_young = found.index.astype(int) < first
    assert (found.to_numpy() == (is_young[:, None] != (found.columns == "N"))).all()


def test_categories_that_are_each_too_rare_share_a_limit():
    found = barred(people(200), "age", "licence")
    assert found.loc[found.index.astype(int) < 7, ["car", "bike", "both"]].all(axis=None)
    assert not found.loc[found.index.astype(int) > 20].any(axis=None)


def test_bands_of_age_have_limits_too():
    frame = people(200)
    frame["age"] = pd.cut(frame.age, [-1, 4, 14, 24, 44, 64, 99], labels=AGE_BANDS)
    sample = town.persons_pool(**frame[["age", "marital"]])
    sample.persons["age"] = sample.persons.age.cat.reorder_categories(AGE_BANDS)
    rules = rules_for(sample, GeneratorSettings())
    sample.persons.loc[:, "age"] = "0-4"
    assert (breaks_rules(rules, sample) == (frame.marital != "N")).all()


def test_the_cuts_between_classes_of_an_amount_may_move():
    income = np.random.default_rng(0).integers(1, 100_000, 4000)
    found = barred(pd.DataFrame({"income": income, "fifth": income // 20_000}), "income", "fifth")
    income = found.index.astype(int)
    assert not found.loc[income < 22_000, "0"].any()
    assert found.loc[income > 35_000, "0"].all()


def test_no_model_is_recommended_for_few_records_of_many_categories(tmp_path):
    frame = people(300)
    wide = frame.assign(**{f"again{n}": people(300, n).school for n in range(1, 4)})
    advice = [
        recommend(inputs.load(town.study_of(tmp_path, None, each, size=30_000)))
        for each in (frame, wide)
    ]
    assert [each.method.name for each in advice] == ["autoregressive", "resample"]
    assert "people who cannot exist" in advice[1].reasons[0]


def test_a_runs_impossible_people_are_counted_even_if_it_learnt_no_rules(tmp_path):
    frame = people(400)[["age", "marital"]]
    study = town.study_of(tmp_path, None, frame, size=2000, training={"epochs": 1})
    assert impossible_people(synthesize(study)) == (0, 0, [])
    assert impossible_people(synthesize(study.updated(method="resample"))) == (0, 0, [])

    run = synthesize(study.updated(rules={"learn": False}))
    count = ((run.persons.age < 15) != (run.persons.marital == "N")).sum()
    found = impossible_people(run)
    assert found.count == count > 0
    assert found.share == count / 2000
    assert "marital (N) with age (15..79)" in found.worst


def test_people_whom_a_control_asks_for_are_not_impossible(tmp_path):
    frame = people(400)[["licence", "side"]].query("licence != 'no' or side != 'east'")
    cells = pd.MultiIndex.from_product(
        [["no", "car", "bike", "both"], ["east", "west"]], names=frame.columns
    )
    controls = [cells.to_frame().assign(count=50)]
    run = synthesize(town.study_of(tmp_path, None, frame, controls, training={"epochs": 1}))
    assert run.copies @ breaks_rules(rules_for(run.sample, GeneratorSettings()), run.pool) == 50
    assert impossible_people(run).count == 0


def test_a_region_is_judged_by_the_rules_of_the_whole_sample(tmp_path):
    frame = people(1000)
    frame.loc[(frame.side == "east") & (frame.age < 40), "licence"] = "no"
    region = {"region": {"side": ["east"]}}
    study = town.study_of(
        tmp_path, None, frame, size=2000, training={"epochs": 1}, preparation=region
    )
    run = synthesize(study, tmp_path / "run")
    assert ((run.persons.age < 30) & (run.persons.licence != "no")).any()
    assert impossible_people(run).count == 0


def test_the_command_line_shows_the_rules(tmp_path, capsys):
    people(150)[["age", "marital"]].to_csv(tmp_path / "persons.csv", index=False)
    out = str(tmp_path / "run")
    flags = ["--persons", str(tmp_path / "persons.csv"), "--size", "300", "--epochs", "1"]
    for arguments, words in (
        (["synthesize", *flags, "--method", "autoregressive", "--out", out], "Resampling is safer"),
        (["inspect", out], "who break a rule: 0."),
    ):
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
        printed = "".join(capsys.readouterr())
        assert words in printed
        assert "marital (1..6) with age (0..14)" in printed

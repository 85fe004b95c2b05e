import numpy as np
import pandas as pd
import pytest

from popsynth.errors import InputError, PopsynthError
from popsynth.generators.training_rows import training_rows, whole_copies
from popsynth.inputs.binding import top_up_table
from popsynth.pipeline import synthesize
from popsynth.progress import Progress
from tests.generators import survey
from tests.generators.town import sample_of

FRAME = survey.persons(100).assign(stage=["child"] * 20 + ["adult"] * 70 + ["old"] * 10)


class Copier:
    """A generator that repeats the sample."""

    def __init__(self, sample):
        self.sample = sample

    def draw(self, count, *, conditions, **_):
        rows = np.flatnonzero(self.sample.persons.stage.isin(conditions["stage"]))
        return type(self.sample).of_persons(self.sample.persons.take(np.resize(rows, count)))


def topping_up(folder, frame=FRAME, **counts):
    file = folder / "outside.csv"
    pd.DataFrame({"stage": list(counts), "count": counts.values()}).to_csv(file, index=False)
    training = {"balancing": "top-up", "marginals": file}
    return survey.study(folder, "wgan", frame=frame, size=4000, training=training)


def top_up(study, helper=Copier):
    sample = sample_of(study)
    table = top_up_table(study.training.marginals, sample)
    return sample, training_rows(sample, study.training, table, lambda: helper(sample), Progress())


def test_duplicates_follow_the_weights_and_lose_no_row():
    assert list(whole_copies(np.array([10, 24, 26.0]))) == [1, 2, 3]
    assert list(whole_copies(np.array([0.001, 16, 32.0]))) == [1, 16, 32]


def test_a_top_up_keeps_every_original_and_meets_the_marginals(tmp_path):
    sample, rows = top_up(topping_up(tmp_path, child=3 * 10**8, adult=5 * 10**8, old=2 * 10**8))
    assert rows.persons[:100].equals(sample.persons)
    assert rows.persons.stage.value_counts().to_dict() == {"child": 42, "adult": 70, "old": 28}
    assert rows.weights == pytest.approx(1)


def test_a_top_up_grows_the_sample_tenfold_at_most(tmp_path):
    _, rows = top_up(topping_up(tmp_path, child=1, adult=499, old=500))
    by_stage = pd.Series(rows.weights).groupby(rows.persons.stage, observed=True).sum()
    assert by_stage.to_dict() == pytest.approx({"child": 1, "adult": 499, "old": 500})


def test_a_top_up_names_what_it_lacks(tmp_path):
    study = topping_up(tmp_path, child=30, adult=50, old=20)
    with pytest.raises(InputError, match="needs a table of outside marginals"):
        top_up(study.updated(training={"marginals": None}))
    with pytest.raises(InputError, match=r"outside\.csv"):
        top_up(topping_up(tmp_path, child=30, adult=50))

    for wrong in ("many", -5):
        with pytest.raises(InputError, match=r"outside\.csv, row 3"):
            top_up(topping_up(tmp_path, child=30, adult=wrong, old=20))
    with pytest.raises(InputError, match="ancient"):
        top_up(topping_up(tmp_path, child=30, adult=50, old=20, ancient=1))

    class Unable(Copier):
        def draw(self, count, **rest):
            return super().draw(0, **rest)

    with pytest.raises(PopsynthError, match="cannot make anyone with stage=child"):
        top_up(topping_up(tmp_path, child=30, adult=50, old=20), Unable)


def test_the_population_has_the_outside_marginals_not_the_samples(tmp_path):
    study = topping_up(tmp_path, survey.persons(), child=25, adult=45, old=30)
    run = synthesize(study.updated(training={"epochs": 60}), tmp_path / "out")
    assert (survey.output(run).stage == "old").mean() == pytest.approx(0.3, abs=0.05)

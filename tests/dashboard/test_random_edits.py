"""Hundreds of edits in a random order, on the pages themselves."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as some
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from popsynth import inputs
from popsynth.dashboard.workspace import StoredStudy, Workspace
from popsynth.errors import InputError
from popsynth.inputs.sample.read import read_sample
from tests.dashboard.tab import Tab
from tests.faults.village import FILES, write_village

TIMES = some.sampled_from([1, 1, 2])
WHICH = some.integers(0, 11)
NAMES = some.sampled_from(["A", "B", "SEX", "CARS", "my age"])
MOST_SAVES = 2
"""An edit saves once, and once more if it takes a file's tables apart. More is a rerun loop."""
UPLOADS = [
    ("persons", "persons.csv", FILES["persons.csv"]),
    ("persons", "other.csv", "household_id,AGE,JOB\n1,20,a\n2,30,b\n3,8,a\n4,66,b\n"),
    ("households", "households.csv", FILES["households.csv"]),
    ("controls", "cars.csv", "zone,CARS,count\n01,0,1\n01,1+,4\n02,0,1\n02,1+,2\n"),
    ("controls", "people.csv", FILES["people.csv"]),
    ("controls", "sexes.csv", "zone,Female,Male\n01,4,4\n02,2,2\n"),
]


class Planner(RuleBasedStateMachine):
    folder = saves = None
    edits = changes = 0

    def __init__(self):
        super().__init__()
        self.stored = Workspace().create(write_village(self.folder).copy_to)
        self.earlier = []
        self.open("Sample")

    def open(self, title):
        self.title, self.tab = title, Tab(title, self.stored)
        if title == "Sample":
            self.tab.unfold("Shaping the sample")

    def edit(self, title, act, times=1):
        """Do something, if the page offers it, and note the study that Undo should give back."""
        if title != self.title:
            self.open(title)
        for _ in range(times):
            before, _ = self.state(), self.saves.clear()
            try:
                act(self.tab)
            except StopIteration:
                self.tab.reload()
            assert len(self.saves) <= MOST_SAVES
            Planner.edits += 1
            if self.stored.study != before[0]:
                self.earlier.append(before)
                Planner.changes += 1

    def state(self):
        study = self.stored.study
        return study, [file.read_bytes() for file in study.files]

    def form(self, button, times, **fields):
        def act(tab):
            for label, value in fields.items():
                if isinstance(value, str):
                    tab.set("text_input", label, value, run=False)
                else:
                    box = next(own for own in tab.app.selectbox if own.label == label)
                    box.select_index(value % len(box.options))
            tab.click(button)

        self.edit("Sample", act, times)

    @rule(upload=some.sampled_from(UPLOADS), answer=some.sampled_from(["Replace it", "Keep both"]))
    def upload(self, upload, answer):
        key, name, text = upload
        (path := self.folder / "new" / name).parent.mkdir(exist_ok=True)
        path.write_text(text)

        def act(tab):
            next(slot for slot in tab.app.file_uploader if slot.key.startswith(key))
            tab.upload(key, path)
            tab.click(answer)

        if key != "controls":
            self.edit("Sample", lambda tab: tab.click(f"remove-{key}"))
        self.edit("Controls" if key == "controls" else "Sample", act)

    @rule(times=TIMES)
    def remove_a_table(self, times):
        self.edit("Controls", lambda tab: tab.click("Remove this table"), times)

    @rule(which=WHICH, times=TIMES)
    def remove_a_step(self, which, times):
        def act(tab):
            steps = [own.key for own in tab.app.button if (own.key or "").startswith("step-")]
            tab.click(steps[which % len(steps)] if steps else "no step")

        self.edit("Sample", act, times)

    @rule(which=WHICH, name=NAMES, times=TIMES)
    def rename(self, which, name, times):
        self.form("Rename the column", times, **{"Column to rename": which, "Its new name": name})

    @rule(which=WHICH, starts=some.sampled_from(["0, 18", "1", "12,500", "x"]), times=TIMES)
    def band(self, which, starts, times):
        fields = {"Numeric attribute": which, "A band starts at each of": starts}
        self.form("Make the bands", times, **fields)

    @rule(name=NAMES, where=some.sampled_from(["", "AGE > 17", "SEX = 'Male'"]), times=TIMES)
    def derive(self, name, where, times):
        fields = {"New household attribute": name, "Only members where": where}
        self.form("Add the attribute", times, **fields)

    @rule(which=WHICH, name=NAMES, times=TIMES)
    def merge(self, which, name, times):
        def act(tab):
            box = next(own for own in tab.app.selectbox if own.label == "Attribute to merge in")
            tab.set("selectbox", box.label, box.options[which % len(box.options)])
            known = read_sample(self.stored.study.sample).pool
            chosen = known.categories(box.options[which % len(box.options)])[:2]
            tab.set("multiselect", "Categories to merge", chosen, run=False)
            tab.set("text_input", "Name of the merged category", name, run=False)
            tab.click("Merge them")

        self.edit("Sample", act, times)

    @rule(times=TIMES)
    def undo(self, times):
        for _ in range(min(times, len(self.earlier))):
            self.tab.click("undo")
            assert self.state() == self.earlier.pop()

    @invariant()
    def the_page_shows_a_fresh_reading(self):
        study = self.stored.study
        assert self.stored.can_undo == bool(self.earlier)
        assert not any("fault of its own" in text for text in self.tab.words("error"))
        said = " ".join(self.tab.words("markdown"))
        if self.title == "Controls":
            review = inputs.reviewed(study, remember=False)
            assert ("ready to run" in said) == bool(study.controls and not review.errors)
            return
        try:
            pool = read_sample(study.sample).pool
        except InputError:
            assert "The sample is ready" not in said
        else:
            table = next(own.value for own in self.tab.app.dataframe if "Describes" in own.value)
            assert table["Attribute"].tolist() == list(pool.attributes)
            assert self.tab.app.metric[0].value == str(len(pool.persons))


def test_random_edits(tmp_path, monkeypatch):
    saves, change = [], StoredStudy.change

    def counted(*given, **named):
        saves.append(given)
        assert len(saves) < 20, "the page reruns for ever"
        return change(*given, **named)

    monkeypatch.setattr(StoredStudy, "change", counted)
    Planner.folder, Planner.saves = tmp_path, saves
    chosen = settings(
        max_examples=8,
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Planner, settings=chosen)
    assert Planner.edits >= 200
    assert Planner.changes >= 80

"""A file's questions are answered on the page that asks them."""

import numpy as np
import pandas as pd

from popsynth.dashboard.tasks import migration as task
from popsynth.dashboard.workspace import Workspace
from popsynth.demo.migration import simulated_panel
from popsynth.migration.panel import guess_settings
from popsynth.migration.reading import read_panel
from tests.dashboard.tab import Tab
from tests.tables.saving import save_workbook


def rows(towns):
    frame = simulated_panel(towns).query("year >= 2021").iloc[:, [0, 2, 3, -2, -1]].fillna("")
    return [list(frame.columns), *frame.to_numpy().tolist()]


def test_the_one_sheet_with_places_years_and_migration_is_read(tmp_path):
    sheets = {"Jobs": [["town", "jobs"], *([n, n] for n in range(300))], "Towns": rows(8)}
    settings = guess_settings(save_workbook(tmp_path / "t.xlsx", sheets))
    assert read_panel(settings.model_copy(update={"sheet": None})).rows["place"].nunique() == 8


def test_a_migration_workbook_asks_for_its_sheet(tmp_path):
    tab = Tab("Migration")
    tab.upload("migration", save_workbook(tmp_path / "t.xlsx", {"East": rows(8), "West": rows(6)}))
    assert "Which of its sheets" in tab.words("error")[0]
    tab.click("West")
    assert any("of 6 places" in words for words in tab.words("markdown"))
    tab.set("selectbox", "Sheet", ("East",))
    assert task.draft(tab.stored).sheet == "East"
    assert any("of 8 places" in words for words in tab.words("markdown"))


def test_a_model_waits_to_hear_whether_numbers_are_codes():
    stored = Workspace().create()
    persons = pd.DataFrame({"v7": np.arange(1000, 7000, 97), "sex": "f"})
    file = stored.add_file("persons.csv", persons.to_csv(index=False).encode())
    stored.update(sample={"persons": file, "weight": ""}, size=100, method="autoregressive")
    tab = Tab("Synthesize", stored)
    assert "codes or amounts" in tab.words("error")[0]
    tab.click("Codes")
    assert not tab.words("error")
    assert stored.study.sample.columns["v7"].type == "category"

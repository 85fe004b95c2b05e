from playwright.sync_api import expect

from popsynth.study import Study
from popsynth.tables.layout import Layout


def test_a_question_is_answered_and_a_reading_corrected(app, tmp_path):
    (tmp_path / "persons.csv").write_text("SEX,weight\nmale,1\nfemale,2\n")
    (tmp_path / "people.csv").write_text(
        "Residents by ward\n\nWard,Males,Females\nAshby,120,-\nBrook *east*,75,90\nTown,400,410\n"
    )
    study = Study().updated(
        sample={"persons": tmp_path / "persons.csv"}, controls=[{"file": tmp_path / "people.csv"}]
    )
    app.open("Controls", app.add_study(study))
    app.view("How the file is read")
    expect(app.page.get_by_text("Zones: 3 in Ward (Ashby, Brook *east* and Town).")).to_be_visible()
    app.screenshot("table-reading-question")

    app.click("Zero")
    app.unfold("Correct the reading")
    app.choose("Totals in Ward", "Town")
    expect(app.page.get_by_text("Without totals, 4 cells add up to 285.")).to_be_visible()
    app.screenshot("table-reading-corrections")
    assert app.stored.study.controls[0].layout == Layout(dash="zero", totals={"Ward": ["Town"]})

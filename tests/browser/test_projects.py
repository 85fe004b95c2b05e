import json
import shutil
import zipfile

import pandas as pd
import shapely
from playwright.sync_api import expect

from tests.populationsim.projects import write_project, write_repopulation
from tests.run.test_imported import HOUSEHOLDS, PERSONS


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder)


def read(archive, name):
    with zipfile.ZipFile(archive) as opened:
        return pd.read_csv(opened.open(name), index_col=0)


def test_a_population_is_imported(app, tmp_path):
    studies = app.workspace.studies()
    app.open()
    app.unfold("Import an existing population")
    for unit, frame in (("households", HOUSEHOLDS), ("persons", PERSONS)):
        frame.to_csv(tmp_path / f"{unit}.csv", index=False)
        app.upload(f"import-{unit}", tmp_path / f"{unit}.csv")
    zone = app.page.get_by_label("Column of the home's zone")
    zone.fill("MAZ")
    app.click("Import the population")
    app.see('There is no column "MAZ"')
    app.screenshot("import")
    assert app.workspace.studies() == studies
    zone.fill("")
    app.page.get_by_role("button", name="Import the population").click()
    app.wait_for_results()
    app.page.get_by_text("Show the downloads").click()
    app.see("Population as CSV")
    app.screenshot("results-imported")
    assert {*read(app.download("Population as CSV"), "persons.csv").index} == {*PERSONS.PERID}
    app.go("Synthesize")
    app.see("First give a table of those zones")


def test_a_project_is_opened_run_exported_and_changed(app, tmp_path):
    page = app.page
    app.open()
    app.unfold("Open a PopulationSim project")
    (tmp_path / "empty").mkdir()
    app.upload("project", zipped(tmp_path / "empty"))
    expect(page.get_by_text("no configs/settings.yaml")).to_be_visible()
    app.upload("project", zipped(write_project(tmp_path / "town", tidy_up=True)))
    expect(page.get_by_text("tidy_up is not honoured")).to_be_visible()
    app.go("Controls")
    expect(page.get_by_text("The study is ready to run")).to_be_visible()
    app.screenshot("project-controls")
    app.synthesize(app.stored)
    page.get_by_text("Show the downloads").click()
    before = read(app.download("Population as CSV"), "hh.csv")
    assert len(before) == 240

    app.view("ActivitySim")
    app.choose("Cars", "NP")
    page.get_by_label("Price factor").fill("0.5")
    page.keyboard.press("Enter")
    app.settle()
    app.click("Make the ActivitySim files")
    households = read(app.download("Download the files"), "households.csv")
    assert list(households.auto_ownership) == list(before.NP)
    assert app.stored.study.outputs.activitysim.model_dump(exclude_defaults=True) == {
        "columns": {"auto_ownership": "NP"},
        "price_factor": 0.5,
    }
    app.screenshot("export-activitysim")

    app.view("MATSim")
    squares = {taz: shapely.box(taz / 10, 50, taz / 10 + 0.1, 50.1) for taz in range(1, 8)}
    features = [
        {"type": "Feature", "properties": {"TAZ": taz}, "geometry": shape.__geo_interface__}
        for taz, shape in squares.items()
    ]
    shapes = tmp_path / "taz.geojson"
    shapes.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    app.upload("export-shapes", shapes)
    app.click("Make the MATSim files")
    with zipfile.ZipFile(app.download("Download the files")) as archive:
        assert archive.namelist() == ["households.xml.gz", "population.xml.gz"]
    app.screenshot("export-matsim")

    app.go("Synthesize")
    app.unfold("Change some zones of an earlier run")
    app.choose("Zones to change", "3")
    app.screenshot("repopulate")
    page.get_by_role("button", name="Change these zones").click()
    app.wait_for_results()
    after = read(app.download("Population as CSV"), "hh.csv")
    assert after[after.TAZ != 3].equals(before[before.TAZ != 3])
    assert not after.index[after.TAZ == 3].isin(before.index).any()

    app.go("Synthesize")
    app.unfold("Change some zones of an earlier run")
    page.get_by_role("tab", name="With a PopulationSim project").click()
    app.upload("repopulation", zipped(write_repopulation(tmp_path / "more", "append")))
    app.wait_for_results()
    assert len(read(app.download("Population as CSV"), "hh.csv")) == 240 + 14

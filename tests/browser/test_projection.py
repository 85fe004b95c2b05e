import re

import pandas as pd
from playwright.sync_api import expect

from popsynth.dashboard.tasks import synthesize
from popsynth.demo.town import write_demo
from tests.browser.test_scenarios import with_run


def test_from_the_demo_to_school_places_and_the_people_of_2040(app):
    stored = with_run(app.workspace.create(write_demo)).base.stored
    app.open("Projection", stored)
    app.click("Use the demo town's history")
    app.view("School age")
    said = app.page.get_by_text("people aged 5-14 in 2040").inner_text()
    by_zone = pd.read_csv(app.download("By zone"))
    assert abs(by_zone["count in 2040"].sum() - int(said.split()[0].replace(",", ""))) < 3
    expect(app.page.get_by_test_id("stPlotlyChart")).to_have_count(3)

    app.page.get_by_role("button", name="Make the population of 2040").dblclick()
    app.see("The population of 2040 is ready")
    app.screenshot("projection")
    made, _ = synthesize.finished(stored)
    link = app.page.get_by_role("link", name="Explore it")
    expect(link).to_have_attribute("href", re.compile(made.id))
    link.click()
    app.see("In the whole area there are")

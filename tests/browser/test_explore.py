"""Explore on the demo: its figures against counts made from the downloaded population."""

import zipfile

import pandas as pd
from playwright.sync_api import expect

from popsynth.demo.town import write_demo
from tests.browser.test_scenarios import with_run


def test_three_figures_equal_counts_made_from_the_download(app, page):
    stored = with_run(app.workspace.create(write_demo)).base.stored
    app.open("Results", stored)
    with zipfile.ZipFile(app.download("Population as Parquet")) as archive:
        households, persons = (
            pd.read_parquet(archive.open(f"{name}.parquet")) for name in ("households", "persons")
        )
    people = persons.merge(households[["household_id", "SIZE"]]).astype(str)
    alone = people.query("AGE == '65+' and SIZE == '1'")
    most = alone["zone"].value_counts().head(1)

    app.go("Explore")
    said = page.locator(".st-key-answer")
    expect(said).to_contain_text(f"In the whole area there are {len(alone):,} (")
    expect(said).to_contain_text(f"The most are in zone {most.index[0]}: {most.iloc[0]:,} (")
    app.screenshot("explore")
    answer = pd.read_csv(app.download("CSV")).set_index("zone")["estimate"]
    assert answer[answer > 0].to_dict() == alone["zone"].value_counts().to_dict()

    app.choose("Figure", "Share of all persons")
    page.reload()
    expect(said).to_contain_text(f"In the whole area it is {len(alone) / len(people):.1%} (")

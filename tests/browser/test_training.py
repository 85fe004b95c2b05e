"""Training a GAN in the background, as the planner sees it."""

import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

from popsynth.dashboard import jobs
from popsynth.dashboard.tasks import synthesize
from popsynth.demo.town import write_demo
from popsynth.errors import Problem
from popsynth.generators.base import GpuMemoryError
from tests.generators import survey


@pytest.fixture
def demo(app, tmp_path):
    return app.add_study(write_demo(tmp_path))


def test_ctgan_on_the_demo_from_a_growing_curve_to_the_download(app, page, demo):
    app.open("Synthesize", demo)
    page.get_by_text("CT-GAN", exact=True).click()
    expect(page.get_by_text("It leaves out the household controls")).to_contain_text("cars")
    page.get_by_text("Persons only", exact=True).click()
    app.settle()
    app.unfold("More settings")
    page.get_by_label("Epochs", exact=True).fill("300")
    page.keyboard.press("Enter")
    app.settle()
    page.get_by_role("button", name="Make the population").click()

    points = page.locator(".scatterlayer .trace").first.locator(".point")
    expect(points.first).to_be_attached()
    expect(points.nth(points.count())).to_be_attached()
    for text in ("Generator", "Critic", "Held-out fit", "· on the", "Training the model · about"):
        expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()
    app.screenshot("training")
    page.get_by_role("button", name="Stop now and use this model").click()
    app.wait_for_results()
    page.get_by_role("tab", name="How it was made").click()
    expect(page.get_by_text("Training was stopped early").last).to_be_visible()
    app.screenshot("training-results")

    with zipfile.ZipFile(app.download("Population as CSV")) as bundle:
        persons, fit = (pd.read_csv(bundle.open(name)) for name in ("persons.csv", "fit.csv"))
    assert (fit.target == fit.achieved).all()
    assert len(persons) == fit.target.sum()


def test_a_full_gpu_brings_an_offer_of_the_cpu(app, page, tmp_path):
    training = {"device": "cuda", "epochs": 1}
    stored = app.add_study(survey.study(tmp_path, "wgan", size=100, training=training))
    failed = jobs.create(stored, synthesize.KIND, title="WGAN", lane="slow", study=stored.study)
    problem = Problem(str(GpuMemoryError()))
    failed.update(status="failed", error=GpuMemoryError.__name__, problems=(problem,))
    app.open("Synthesize", stored, watch=failed.id)
    expect(page.get_by_text("The GPU ran out of memory")).to_be_visible()
    app.screenshot("training-gpu-full")
    page.get_by_role("button", name="Train on the CPU instead").click()
    app.wait_for_results()
    assert synthesize.finished(stored)[0].study.training.device == "cpu"


def test_the_preparation_steps_are_set_on_the_sample_page(app, page, tmp_path):
    frame = survey.persons(200).assign(pet=["cat"] * 20 + [""] * 180)
    app.open("Sample", app.add_study(survey.study(tmp_path, "wgan", frame=frame, size=100)))
    app.unfold("Missing values, region and balancing")
    app.choose("Missing values", "Impute from the most similar row")
    page.get_by_label("Leave out attributes").fill("50")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Over this limit: pet")).to_be_visible()
    app.choose("Extract a region by", "region")
    app.choose("Regions to keep", "north")
    app.choose("Balancing before training", "By topping up to outside marginals")
    (tmp_path / "outside.csv").write_text("tenure,count\nown,1\nrent,1\n")
    app.upload("marginals", tmp_path / "outside.csv")
    expect(page.get_by_text("Topping up to outside.csv")).to_be_visible()
    app.screenshot("sample-preparation")

    study = app.stored.study
    wanted = {"missing": "nearest", "drop_above": 0.5, "region": {"region": ["north"]}}
    assert study.preparation.model_dump(exclude_defaults=True) == wanted
    assert (study.training.balancing, study.training.marginals.name) == ("top-up", "outside.csv")

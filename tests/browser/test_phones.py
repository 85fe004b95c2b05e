"""The pages and the report on a workshop guest's phone."""

from playwright.sync_api import expect

from popsynth.demo.town import write_demo
from tests.browser.driver import STREAMLIT_RUN, Dashboard, Server
from tests.browser.layout import layout_faults
from tests.validation.town import with_run

PHONE = {"width": 390, "height": 844}
COVERED_CARDS = """() => {
  const seen = (name) => [...document.querySelectorAll(`.stMain [data-testid=${name}]`)]
    .filter((node) => node.checkVisibility());
  return seen('stMetric').filter((card) => seen('stElementContainer').some((other) => {
    const a = card.getBoundingClientRect(), b = other.getBoundingClientRect();
    const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
    const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
    return !other.contains(card) && across > 1 && down > 1;
  })).map((card) => card.textContent);
}"""
OVERLAPPING_TICKS = """() => {
  const boxes = [...document.querySelectorAll('.xtick text')].map((n) => n.getBoundingClientRect());
  return boxes.filter((box, at) => at && box.left < boxes[at - 1].right - 1).length;
}"""
# As in the migration what-if, without the wait for a trained model.
CARDS_IN_A_COLUMN = """
import streamlit as st
from popsynth.dashboard import ui
from popsynth.files import ASSETS
from popsynth.plots import theme

st.html(ASSETS / "dashboard.css")
with st.columns([1, 3])[1]:
    ui.figures(dict.fromkeys(["Net migration in 2027", "80% interval", "Your changes"], "+1,234.5"))
    st.plotly_chart(theme.figure())
"""


def test_the_demo_and_its_report_fit_a_phone(app, page, tmp_path):
    page.set_viewport_size(PHONE)
    stored = with_run(app, write_demo(tmp_path))
    for title in ("", "Sample", "Controls", "Synthesize", "Results", "Scenarios", "Validate"):
        app.open(title, stored)
        assert "The page scrolls sideways" not in layout_faults(page), title
        assert page.evaluate(COVERED_CARDS) == [], title
        if title == "Results":
            expect(page.locator(".xtick").first).to_be_visible()
            assert page.evaluate(OVERLAPPING_TICKS) == 0
    finding = page.get_by_role("cell", name="The counts miss the controls").bounding_box()
    assert 300 < finding["width"] <= PHONE["width"] - finding["x"]

    report = app.download("Report")
    app.view("Fairness")
    expect(page.locator(".xtitle")).to_be_visible()
    assert [fault for fault in layout_faults(page) if "in a figure" in fault] == []

    page.goto(report.as_uri())
    expect(page.locator("figure").last.locator(".main-svg").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_cards_that_wrap_stay_above_the_chart(browser, tmp_path):
    (script := tmp_path / "cards.py").write_text(CARDS_IN_A_COLUMN)
    private = ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    command = [*STREAMLIT_RUN[:2], script, *private, *STREAMLIT_RUN[3:]]
    with Server(tmp_path, command) as server, Dashboard(server, browser, **PHONE) as app:
        app.page.goto(server.url)
        expect(app.page.locator(".main-svg").first).to_be_visible()
        expect(app.page.get_by_test_id("stMetric")).to_have_count(3)
        assert app.page.evaluate(COVERED_CARDS) == []

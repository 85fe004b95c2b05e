"""Pages fit a projector, and the check of that can fail."""

from popsynth.demo.town import write_demo
from tests.browser.layout import layout_faults
from tests.validation.town import with_run


def test_the_demo_fits_a_projector(app, page, tmp_path):
    page.set_viewport_size({"width": 1024, "height": 768})
    app.open("", with_run(app, write_demo(tmp_path)))
    for title in ("Home", "Sample", "Controls", "Synthesize", "Results", "Validate", "Scenarios"):
        app.go(title)
        assert layout_faults(page) == [], title

    page.add_style_tag(content="h1 {min-width: 90rem} [data-testid=stMetric] {max-width: 2rem}")
    faults = layout_faults(page)
    assert faults[0] == "The page scrolls sideways"
    assert faults[1].startswith("Clipped")

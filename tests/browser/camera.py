"""Photographs of a page in every size and theme, and a sheet of them to look through."""

from pathlib import Path

from tests.browser.driver import SCREENSHOTS
from tests.browser.layout import layout_faults

FOLDER = SCREENSHOTS / "tour"
SIZES = {"laptop": (1366, 768), "projector": (1024, 768)}
LOOKS = ["laptop-light", "laptop-dark", "projector-dark", "projector-light"]
_TALLEST = 4000
_HEIGHT = "document.querySelector('[data-testid=stMain]').scrollHeight"


class Camera:
    """Resizes the tab and switches its theme in place, so that each state is reached once."""

    def __init__(self, page, looks):
        self.page, self.looks, self.faults = page, looks, []

    def __call__(self, name):
        for look in self.looks:
            size, theme = look.split("-")
            width, height = SIZES[size]
            self.page.emulate_media(color_scheme=theme)
            self._resize(width, height)
            self._resize(width, min(self.page.evaluate(_HEIGHT), _TALLEST))
            self.page.screenshot(path=FOLDER / f"{name}.{look}.png")
            self.faults += [f"{name}.{look}: {fault}" for fault in layout_faults(self.page)]
        self._resize(*SIZES["laptop"])

    def _resize(self, width, height):
        if self.page.viewport_size != (size := {"width": width, "height": height}):
            self.page.set_viewport_size(size)
            self.page.wait_for_timeout(700)


def write_sheet() -> Path:
    """A row for each state, with its looks side by side."""
    rows = []
    for name in sorted({shot.name.split(".")[0] for shot in FOLDER.glob("*.png")}):
        shots = (shot.name for shot in sorted(FOLDER.glob(f"{name}.*.png")))
        images = "".join(f"<a href={shot}><img src={shot} loading=lazy></a>" for shot in shots)
        rows.append(f"<h2>{name}</h2>{images}")
    style = "<style>img {width: 24%; margin: 0.3%; vertical-align: top; outline: 1px solid}</style>"
    sheet = FOLDER / "index.html"
    sheet.write_text("\n".join([style, *rows]), encoding="utf-8")
    return sheet

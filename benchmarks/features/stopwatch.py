"""Timing a page from inside the browser, so that the driver's own delays do not count."""

import re
import time
from collections.abc import Callable

import psutil
from playwright.sync_api import Locator

from benchmarks.features.table import Time
from tests.browser.driver import BUSY, Dashboard

ARM = """() => {
  window.watch?.observer.disconnect();
  const watch = window.watch = {};
  for (const type of ['click', 'pointerup', 'keydown', 'change'])
    addEventListener(type, () => watch.began ??= performance.now(), {capture: true, once: true});
  watch.observer = new MutationObserver(changes => {
    if (!watch.began) return;
    watch.changed = performance.now();
    watch.ran ||= changes.some(change => change.type === 'attributes');
  });
  const what = {subtree: true, childList: true, attributeFilter: ['data-test-script-state']};
  watch.observer.observe(document.body, what);
}"""
# A script can end before the page shows that it ran. Then the page's last change is the end.
DRAWN = f"""pattern => (watch.ran || performance.now() - watch.changed > 2000) && !{BUSY}
  && !document.querySelector('[data-testid=stPlotlyChart]:not(:has(.main-svg))')
  && !document.querySelector('[data-testid=stFileChip]')
  && (document.title + document.querySelector('[data-testid=stMain]').textContent).match(pattern)
  && ((watch.ran ? performance.now() : watch.changed) - watch.began) / 1000"""
_ERRORS = "[data-testid=stException], [data-testid=stAlertContentError]"
_FINDINGS = re.compile("Do not rely on this population|Fully disclosing")


class Stopwatch:
    """Times what a planner does in one tab. CPU seconds are the server's and the tab's."""

    def __init__(self, app: Dashboard) -> None:
        self.app, self.page = app, app.page
        self._server = psutil.Process(app.server.process.pid)
        self._tab = app.context.new_cdp_session(app.page)
        self._tab.send("Performance.enable")

    def server_cpu(self) -> float:
        return sum(self._server.cpu_times()[:2])

    def cpu(self) -> float:
        metrics = self._tab.send("Performance.getMetrics")["metrics"]
        return self.server_cpu() + next(m["value"] for m in metrics if m["name"] == "ThreadTime")

    def answer(self, feature: str, act: Callable[[], object], until: str = "") -> Time:
        """From the click, key or upload until the page is drawn, with its plots.

        `until` is a pattern that the page's title and text must then match.
        """
        self.page.evaluate(ARM)
        cpu = self.cpu()
        act()
        seconds = self.page.wait_for_function(DRAWN, arg=until).json_value()
        cpu = self.cpu() - cpu
        # A page that is quick because it failed must not count.
        errors = self.page.locator(_ERRORS).filter(has_not_text=_FINDINGS).all_inner_texts()
        assert not errors, f"{feature}: {errors}"
        return Time(feature, seconds, cpu, within_a_second=True)

    def job(self, feature: str, button: str, until: str) -> Time:
        """From a click that starts a job until its result is drawn."""
        return self.answer(feature, self.button(button).click, until)._replace(
            within_a_second=False
        )

    def visit(self, title: str, feature: str = "") -> Time:
        links = self.page.locator(".st-key-navigation a")
        link = links.filter(has=self.page.get_by_text(title, exact=True))
        return self.answer(feature or title, link.click, f"^{title} · popsynth")

    def view(self, title: str, name: str, role: str = "radio") -> Time:
        choice = self.page.get_by_role(role, name=name, exact=True).first
        return self.answer(f"{title}: {name}", choice.click)

    def upload(self, feature: str, key: str, *files: object) -> Time:
        field = self.page.locator(f".st-key-upload-{key} input[type=file]")
        return self.answer(f"upload {feature}", lambda: field.set_input_files(files))

    def download(self, feature: str, button: str) -> Time:
        """From the click until the file is on disk."""
        began, cpu = time.perf_counter(), self.cpu()
        with self.page.expect_download() as started:
            self.button(button).dispatch_event("click")
        started.value.path()
        return Time(feature, time.perf_counter() - began, self.cpu() - cpu, True)

    def button(self, label: str) -> Locator:
        return self.page.get_by_role("button", name=label).locator("visible=true").first

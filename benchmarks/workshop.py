"""The browser's half of the scenarios benchmark: a workshop on loopback, and its guests."""

import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from playwright.sync_api import expect, sync_playwright

from popsynth.dashboard import jobs
from popsynth.dashboard.ui.workshop import COOKIE, guest
from popsynth.dashboard.workspace import StoredStudy, Workspace, new_id
from popsynth.study import Study
from popsynth.study.scenario import Scenario
from tests.browser.driver import BUSY, PATIENCE, Dashboard, Server
from tests.browser.test_scenarios import WORKSHOP, with_run

_AGEING = {"kind": "share", "attribute": "AGE", "categories": ["65+"], "percent": 30}
_MOVES = 4
_THINKING_SECONDS = (3, 7)

# A preview has appeared once the shifts show other numbers and the page is idle.
_HELPERS = f"""() => {{
  const all = selector => [...document.querySelectorAll(selector)];
  window.find = (selector, text) => all(selector).find(each => each.textContent.includes(text));
  window.shares = () => all('.shifts small').map(tick => tick.textContent).join();
  window.until = async (done, began = performance.now()) => {{
    do await new Promise(resolve => setTimeout(resolve, window.tick ?? 10));
    while (!done() || {BUSY});
    return (performance.now() - began) / 1000;
  }};
  window.click = (element, done) => {{ element.click(); return until(done); }};
  window.make = () => click(find('button', 'Make the population'), () => find('p', 'is ready'));
  window.visit = title => click(
    find('.st-key-navigation a', title), () => document.title.startsWith(title));
}}"""
_ON_RELEASE = """() => {
  const before = shares();
  window.moved = new Promise(resolve => document.addEventListener(
    'pointerup', () => resolve(until(() => shares() !== before)), {once: true, capture: true}));
}"""
_GUEST = """pauses => { window.visits = (async () => {
  window.tick = 100;  // twenty tabs that look more often would slow each other
  const rest = () => new Promise(resolve => setTimeout(resolve, 1000 * pauses.pop()));
  const seconds = {}, before = shares();
  await rest();
  seconds['move a lever'] = await click(find('button', 'Shift it'), () => shares() !== before);
  await rest();
  seconds['make the population'] = await make();
  for (const title of ['Results', 'Home']) {
    await rest();
    seconds[`open ${title}`] = await visit(title);
  }
  return seconds;
})(); }"""


class Room(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        expect.set_options(timeout=PATIENCE * 1000)
        self.server = self.enter_context(Server(folder, WORKSHOP))
        chromium = self.enter_context(sync_playwright()).chromium
        self.browser = chromium.launch(executable_path=shutil.which("chromium"))

    def prepared(self, study: Study) -> StoredStudy:
        """A study with a finished run and an ageing scenario, for guests to get copies of."""
        stored = self.server.workspace.create(study.copy_to)
        with_run(stored).add(Scenario.checked({"levers": [_AGEING]}))
        return stored

    def time_levers(self, name: str, stored: StoredStudy) -> dict[str, object]:
        """From letting go of the slider, and from the click on Make the population."""
        previews, populations = [], []
        with ExitStack() as tabs:
            page = self._admit(tabs, stored, name)[0].page
            for move in range(_MOVES + 1):
                thumb = page.get_by_role("slider").first.locator("..").bounding_box()
                x, y = thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] / 2
                page.mouse.move(x, y)
                page.mouse.down()
                page.mouse.move(x + 8, y, steps=2)
                page.evaluate(_ON_RELEASE)
                page.mouse.up()
                previews.append(page.evaluate("moved"))
                populations += [page.evaluate("make()")] if move % 2 == 0 else []
        return {
            "study": name,
            "preview, median (s)": median(previews),
            "preview, slowest (s)": max(previews),
            "population, median (s)": median(populations),
            "population, slowest (s)": max(populations),
        }

    def crowd(self, stored: StoredStudy, users: int, *, training: bool) -> list[dict[str, object]]:
        """Everyone at once, with a few seconds' thought before each step. A leak is an error."""
        rng, names = np.random.default_rng(0), [f"Study of guest {n:03}" for n in range(users)]
        with ExitStack() as tabs:
            if training:
                self._train(*self._admit(tabs, stored, "The trainer's"))
            apps, copies = zip(*(self._admit(tabs, stored, name) for name in names), strict=True)
            for app in apps:
                # Guests have seen a plot by now, so loading plotly is not part of any step.
                app.view("Compare")
                expect(app.page.locator(".js-plotly-plot")).to_be_visible()
                app.view("Shifts")
            began, worked = time.perf_counter(), self._server_seconds()
            for app in apps:
                app.page.evaluate(_GUEST, rng.uniform(*_THINKING_SECONDS, 4).tolist())
            visits = [app.page.evaluate("visits") for app in apps]
            took, worked = time.perf_counter() - began, self._server_seconds() - worked
            for app, name, copy in zip(apps, names, copies, strict=True):
                text = app.page.locator("body").inner_text()
                assert [other for other in names if other in text] == [name], "a study leaked"
                assert [job.status for job in jobs.jobs_of(copy)] == ["done", "done"]
            apps[0].open("Results", copies[-1])
            expect(apps[0].page.get_by_text("That study is not here")).to_be_visible()
        steps = {step: [visit[step] for visit in visits] for step in visits[0]}
        steps["all but making the population"] = [
            each for step, seconds in steps.items() if "population" not in step for each in seconds
        ]
        print(
            f"{users} users met no error and no leak. Their four steps took {took:.0f} s and "
            f"{worked:.0f} s of the server's CPU time; their browsers ran on the same cores.\n"
        )
        return [
            {
                "step": step,
                "median (s)": median(seconds),
                "95th percentile (s)": float(np.percentile(seconds, 95)),
            }
            for step, seconds in steps.items()
        ]

    def _admit(
        self, tabs: ExitStack, stored: StoredStudy, name: str
    ) -> tuple[Dashboard, StoredStudy]:
        """A browser of its own, on the Scenarios page of its own copy of the study."""
        secret = new_id()
        copy = StoredStudy(
            Workspace(guest(secret), home=self.server.folder / "home").folder / new_id()
        )
        shutil.copytree(stored.folder, copy.folder)
        copy.update(name=name)
        app = tabs.enter_context(Dashboard(self.server, self.browser))
        app.context.add_cookies([{"name": COOKIE, "value": secret, "url": self.server.url}])
        app.open("Scenarios", copy)
        app.page.evaluate(_HELPERS)
        app.page.wait_for_function("shares()")
        return app, copy

    def _server_seconds(self) -> float:
        return sum(psutil.Process(self.server.process.pid).cpu_times()[:2])

    def _train(self, app: Dashboard, stored: StoredStudy) -> None:
        stored.update(method="ctgan", sample={"persons_only": True}, training={"epochs": 5000})
        app.go("Synthesize")
        app.page.get_by_role("button", name="Make the population").click()
        expect(app.page.get_by_text("Stop now and use this model")).to_be_visible()

"""The browser's half of the scenarios benchmark: a workshop on loopback, and its guests."""

import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from playwright.sync_api import expect, sync_playwright

from benchmarks.features.stopwatch import ARM, DRAWN, Stopwatch
from popsynth.dashboard import jobs
from popsynth.dashboard.ui.workshop import COOKIE, guest
from popsynth.dashboard.workspace import StoredStudy, Workspace, new_id
from popsynth.study import Study
from popsynth.study.scenario import Scenario
from tests.browser.driver import PATIENCE, Dashboard, Server
from tests.browser.test_scenarios import with_run
from tests.browser.test_workshop import WORKSHOP, printed_key

_AGEING = {"kind": "share", "attribute": "AGE", "categories": ["65+"], "percent": 30}
_MOVES = 4
_THINKING_SECONDS = (3, 7)

# Each tab runs this by itself, so that all act at once.
_GUEST = f"""pauses => {{ window.visits = (async () => {{
  const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));
  const timed = async (selector, text, pattern) => {{
    await sleep(1000 * pauses.pop());
    ({ARM})();
    [...document.querySelectorAll(selector)].find(each => each.textContent.includes(text)).click();
    let seconds;
    // Twenty tabs that looked more often would slow each other.
    while (!(seconds = ({DRAWN})(pattern))) await sleep(100);
    return seconds;
  }};
  return {{
    'move a lever': await timed('button', 'Shift it', ''),
    'make the population': await timed('button', 'Make the population', 'is ready'),
    'open Results': await timed('.st-key-navigation a', 'Results', '^Results'),
    'open Home': await timed('.st-key-navigation a', 'Home', '^Home'),
  }};
}})(); }}"""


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
            watch = Stopwatch(self._admit(tabs, stored, name)[0])
            page = watch.page
            for move in range(_MOVES + 1):
                thumb = page.get_by_role("slider").first.locator("..").bounding_box()
                x, y = thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] / 2
                page.mouse.move(x, y)
                page.mouse.down()
                page.mouse.move(x + 8, y, steps=2)
                previews.append(watch.answer("preview", page.mouse.up).seconds)
                if move % 2 == 0:
                    populations.append(watch.job("make", "Make the population", "is ready").seconds)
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
        app.open("Scenarios", copy, key=printed_key(self.server))
        expect(app.page.locator(".shifts small").first).to_be_visible()
        return app, copy

    def _server_seconds(self) -> float:
        return sum(psutil.Process(self.server.process.pid).cpu_times()[:2])

    def _train(self, app: Dashboard, stored: StoredStudy) -> None:
        stored.update(method="ctgan", sample={"persons_only": True}, training={"epochs": 5000})
        app.go("Synthesize")
        app.page.get_by_role("button", name="Make the population").click()
        expect(app.page.get_by_text("Stop now and use this model")).to_be_visible()

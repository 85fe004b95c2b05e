"""How long each page takes to answer in Chromium, idle and while CT-GAN trains.

A time runs from the click in the navigation until the page is drawn, on the demo town.
"""

import argparse
import shutil
import time
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from benchmarks.harness import print_table
from popsynth.demo.town import write_demo
from tests.browser.driver import BUSY, PATIENCE, Dashboard, Server

_VISIT = f"""async title => {{
  const links = [...document.querySelectorAll('.st-key-navigation a')];
  const began = performance.now();
  links.find(link => link.querySelector('p').textContent === title).click();
  do await new Promise(requestAnimationFrame);
  while (document.title !== `${{title}} · popsynth` || {BUSY});
  return (performance.now() - began) / 1000;
}}"""


def visit(app: Dashboard, titles: list[str], rounds: int) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {title: [] for title in titles}
    for _ in range(rounds):
        for title in titles:
            seconds[title].append(app.page.evaluate(_VISIT, title))
            app.page.wait_for_timeout(150)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="visits to each page in each state")
    rounds = parser.parse_args().rounds
    expect.set_options(timeout=PATIENCE * 1000)
    with TemporaryDirectory() as folder, Server(folder) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with Dashboard(server, browser) as app:
            stored = app.workspace.create(write_demo)
            app.synthesize(stored)
            titles = app.page.locator(".st-key-navigation a p").all_inner_texts()
            first, idle = visit(app, titles, 1), visit(app, titles, rounds)

            stored.update(method="ctgan", sample={"persons_only": True}, training={"epochs": 5000})
            app.go("Synthesize")
            app.page.get_by_role("button", name="Make the population").click()
            expect(app.page.get_by_text("Stop now and use this model")).to_be_visible()
            training = visit(app, titles, rounds)

            app.page.evaluate(_VISIT, "Synthesize")
            began = time.perf_counter()
            app.page.get_by_role("button", name="Cancel").click()
            app.page.get_by_text("This job was cancelled.").wait_for()
            cancel = time.perf_counter() - began
    print_table(
        [
            {
                "page": title,
                "first visit (s)": f"{first[title][0]:.2f}",
                "idle, median (s)": f"{median(idle[title]):.2f}",
                "training, median (s)": f"{median(training[title]):.2f}",
                "training, slowest (s)": f"{max(training[title]):.2f}",
            }
            for title in titles
        ]
    )
    print(f"\nCancelling the training showed on the page after {cancel:.2f} s.")


if __name__ == "__main__":
    main()

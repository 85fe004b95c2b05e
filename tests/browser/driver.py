"""Starting the dashboard and driving it as a planner would. The page benchmark uses it too."""

import itertools
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from popsynth.dashboard.workspace import Workspace
from tests.browser.layout import layout_faults

ROOT = Path(__file__).parents[2]
SCREENSHOTS = Path(__file__).parent / "screenshots"
PAGES = [path.stem.split("_", 1)[1].replace("_", " ") for path in ROOT.glob("pages/*.py")]
PATIENCE = 120
BIN = Path(sys.executable).parent
POPSYNTH_APP = [BIN / "popsynth", "app", "--no-browser", "--port"]
STREAMLIT_RUN = [BIN / "streamlit", "run", ROOT / "app.py", "--server.headless=1", "--server.port"]

BUSY = """(document.querySelector('[data-testid=stApp]')?.dataset.testScriptState !== 'notRunning'
  || !document.querySelector('.st-key-navigation a')
  || document.querySelector('[data-stale=true], [data-testid=stSkeleton]'))"""
# A page looks idle from a click until the server answers, which on a busy machine takes long.
# A request to run the script is the message that starts with the byte 90.
_WATCH_REQUESTS = """{
  const send = WebSocket.prototype.send;
  WebSocket.prototype.send = function (message) {
    if (message[0] === 90) {
      window.unanswered = true;
      const answered = () => Object.assign(window, {unanswered: false, quietSince: 0});
      this.addEventListener('message', answered, {once: true});
    }
    send.call(this, message);
  };
}"""
_SETTLED = f"""() => {{
  const unfolding = document.getAnimations().some((each) => each.effect.target?.matches('details'));
  const undrawn = document.querySelector('[data-testid=stPlotlyChart]:not(:has(.main-svg))');
  if ({BUSY} || window.unanswered || unfolding || undrawn || !window.quietSince)
    window.quietSince = performance.now();
  return performance.now() - window.quietSince > 300;
}}"""


class Server:
    """The dashboard on a free port, with a workspace of its own under `folder`."""

    def __init__(self, folder, command=POPSYNTH_APP):
        self.folder, self.command = Path(folder), command
        self.workspace = Workspace(home=self.folder / "home")
        self.log = self.folder / "server.log"
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.command, str(self.port)],
                cwd=self.folder,
                env=os.environ | {"POPSYNTH_HOME": str(self.folder / "home")},
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.1)
        self.process.kill()
        raise RuntimeError(f"The dashboard did not start:\n{self.log.read_text()}")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def restart(self):
        """Kill the server as a crash would, and start it again."""
        self.__exit__()
        self.__enter__()


class Dashboard:
    """One browser tab. `page` is Playwright's."""

    def __init__(self, server, browser, *, width=1366, height=768):
        self.server, self.workspace = server, server.workspace
        self.context = browser.new_context(viewport={"width": width, "height": height})
        self.context.set_default_timeout(PATIENCE * 1000)
        self.context.add_init_script(_WATCH_REQUESTS)
        self.requests = []
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.page = self.context.new_page()
        self.page.on("websocket", lambda connection: self.requests.append(connection.url))
        self._log_start = server.log.stat().st_size

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
        outside = [
            url for url in self.requests if urlsplit(url).hostname not in ("127.0.0.1", None)
        ]
        assert not outside, f"Requests beyond loopback: {outside}"
        self._assert_no_traceback()

    def add_study(self, study):
        """Put a `Study` and copies of its files in the workspace, without the pages."""
        return self.workspace.create(study.copy_to)

    @property
    def stored(self):
        """The study that the tab has open."""
        return self.workspace.find(parse_qs(urlsplit(self.page.url).query)["study"][0])

    def open(self, title="", stored=None, **address):
        """Load a page by its address."""
        query = urlencode(address | ({"study": stored.id} if stored else {}))
        self.page.goto(f"{self.server.url}/{title.replace(' ', '_')}?{query}")
        self.settle()

    def go(self, title):
        """Click a page in the navigation."""
        links = self.page.locator(".st-key-navigation a")
        links.filter(has=self.page.get_by_text(title, exact=True)).click()
        expect(self.page).to_have_title(f"{title} · popsynth")
        self.settle()

    def settle(self):
        """Wait until the page has finished drawing. While a job runs, wait for text instead."""
        self.page.evaluate("window.quietSince = 0")
        self.page.wait_for_function(_SETTLED, polling=50)
        # The pages put every exception into words, and those about a file are not logged.
        assert not self.page.get_by_text("could not be read or written").all_inner_texts()
        self._assert_no_traceback()

    def see(self, text):
        """Wait for some text, and then for the rest of the page."""
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()
        self.settle()

    def click(self, label):
        self.page.get_by_role("button", name=label).locator("visible=true").first.click()
        self.settle()

    def view(self, name):
        """Click a tab, or one of a row of views."""
        tab, radio = (self.page.get_by_role(r, name=name, exact=True) for r in ("tab", "radio"))
        tab.or_(radio).first.click()
        self.settle()

    def unfold(self, label):
        """Open or close an expander, and wait until it has stopped moving."""
        self.page.locator("summary").filter(has_text=label).first.click()
        self.settle()

    def choose(self, label, option):
        """Pick an option in a select box or a multi-select."""
        box = self.page.get_by_role("combobox", name=label).first
        wanted = self.page.get_by_role("option", name=option, exact=True)
        # Scrolling closes an open list.
        for tries_left in reversed(range(6)):
            box.hover()
            self.page.wait_for_timeout(300)
            box.click()
            box.fill(option)
            try:
                wanted.click(timeout=5000)
                break
            except PlaywrightTimeout:
                if not tries_left:
                    raise
                box.blur()
        # A multi-select stays open. In a select box that has closed, Escape clears the choice.
        if self.page.locator("[role=combobox][aria-expanded=true]").count():
            self.page.keyboard.press("Escape")
        self.settle()

    def upload(self, key, *files):
        """Drop files on the `ui.upload` that has this key."""
        answers = itertools.count(1)
        with self.page.expect_response(
            lambda response: "upload_file" in response.url and next(answers) == len(files)
        ):
            self.page.locator(f".st-key-upload-{key} input[type=file]").set_input_files(files)
        self.settle()

    def download(self, label):
        """Click a download button and return the file."""
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=label).first.click()
        path = self.server.folder / "downloads" / started.value.suggested_filename
        started.value.save_as(path)
        return path

    def synthesize(self, stored):
        """Run a study as it is set, and end on Results."""
        self.open("Synthesize", stored)
        self.page.get_by_role("button", name="Make the population").click()
        self.wait_for_results()

    def wait_for_results(self):
        expect(self.page.get_by_role("heading", name="Download")).to_be_visible()
        self.settle()

    def screenshot(self, name):
        """Keep the whole page in tests/browser/screenshots/, and fail if it is badly laid out."""
        size = self.page.viewport_size
        height = self.page.evaluate("document.querySelector('[data-testid=stMain]')?.scrollHeight")
        self.page.set_viewport_size(size | {"height": min(height or size["height"], 6000)})
        self.page.wait_for_timeout(300)
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png")
        self.page.set_viewport_size(size)
        assert not layout_faults(self.page)

    def _assert_no_traceback(self):
        log = self.server.log.read_bytes()[self._log_start :].decode(errors="replace")
        assert "Traceback" not in log, log

"""A page run without a browser, which is many times as quick where looks do not matter."""

import re

from streamlit.testing.v1 import AppTest

from popsynth.dashboard.workspace import Workspace
from popsynth.files import DASHBOARD


class Tab:
    """One study, open at one page. `app` is Streamlit's."""

    def __init__(self, title, stored=None, **address):
        self.stored = stored or Workspace().create()
        self.app = AppTest.from_file(DASHBOARD / "app.py", default_timeout=120)
        self._unfolded = []
        self.app.query_params.update(address, study=self.stored.id)
        (script,) = DASHBOARD.glob(f"pages/*_{title}.py")
        self._run(self.app.switch_page(f"pages/{script.name}"))

    def upload(self, key, path):
        (slot,) = (each for each in self.app.file_uploader if each.key.startswith(key))
        self._run(slot.upload(path.name, path.read_bytes()))

    def click(self, label):
        self._run(next(b for b in self.app.button if label in (b.label, b.key)).click())

    def words(self, kind):
        """The text of every error, warning, info or markdown, as it shows."""
        return [re.sub(r"\\(.)|\*\*|\u2060", r"\1", each.value) for each in getattr(self.app, kind)]

    def unfold(self, key):
        """Open an expander that is drawn only when open, and keep it so as a browser would."""
        self._unfolded.append(key)
        self.reload()

    def _run(self, changed):
        for key in self._unfolded:
            self.app.session_state[key] = True
        changed.run()
        assert not self.app.exception

    def set(self, kind, label, value, *, run=True):
        """Change a widget. In a form, the run waits for the click."""
        widget = next(each for each in getattr(self.app, kind) if each.label == label)
        widget.set_value(value)
        if run:
            self._run(widget)

    def reload(self):
        self._run(self.app)

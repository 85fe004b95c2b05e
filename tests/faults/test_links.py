"""Each page is opened by its own link, which does not run app.py first, with nothing loaded."""

import pytest
from streamlit.testing.v1 import AppTest

from popsynth.dashboard.workspace import Workspace, new_id
from popsynth.files import DASHBOARD


@pytest.mark.parametrize("page", sorted(path.name for path in DASHBOARD.glob("pages/*.py")))
def test_a_page_opens_with_no_study_an_empty_one_or_one_that_is_gone(page):
    empty, gone = Workspace().create().id, new_id()
    for address in ({}, {"study": empty}, {"study": empty, "run": gone}, {"study": gone}):
        app = AppTest.from_file(DASHBOARD / "app.py", default_timeout=120)
        app.query_params.update(address)
        app.switch_page(f"pages/{page}").run()
        assert app.title, address
        assert not [*app.exception, *app.error], address
    assert "That study is not here" in app.warning[0].value

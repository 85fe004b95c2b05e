"""Both ways of starting the dashboard answer this computer only."""

import http.client
import subprocess
import sys

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.driver import POPSYNTH_APP, STREAMLIT_RUN, Dashboard, Server


@pytest.fixture(params=[POPSYNTH_APP, STREAMLIT_RUN], ids=["popsynth app", "streamlit run"])
def started(request, tmp_path):
    with Server(tmp_path, request.param) as running:
        yield running


def handshake(server, host):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    headers = {
        "Host": f"{host}:{server.port}",
        "Origin": f"http://{host}:{server.port}",
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    }
    connection.request("GET", "/_stcore/stream", headers=headers)
    status = connection.getresponse().status
    connection.close()
    return status


def test_the_dashboard_works_on_loopback_only(started, browser):
    with Dashboard(started, browser) as app:
        app.open()
        expect(app.page.get_by_role("button", name="Open the demo")).to_be_visible()
    sockets = psutil.Process(started.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert handshake(started, "localhost") == 101
    assert handshake(started, "another-site.invalid") == 403


def test_the_first_page_loads_no_slow_library():
    code = "import sys, popsynth.dashboard.ui.home; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    slow = {"torch", "sdv", "shap", "xgboost", "sklearn", "scipy.stats", "numba"}
    assert not slow & set(loaded.stdout.split())

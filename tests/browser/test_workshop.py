"""A workshop on loopback: who gets in, and what each guest finds."""

import re
import time

import pytest
import segno
from playwright.sync_api import expect

from popsynth.dashboard.ui import workshop
from popsynth.errors import InputError
from tests.browser.driver import PAGES, PATIENCE, POPSYNTH_APP, Dashboard, Server

WORKSHOP = [*POPSYNTH_APP[:-1], "--workshop", "127.0.0.1", POPSYNTH_APP[-1]]
DEMO = "Alderby (simulated town)"


def printed_key(server, start=0):
    """The key in the link that the server printed, when it was started for that time."""
    deadline, link = time.monotonic() + PATIENCE, rf"{re.escape(server.url)}/\?key=(\w+)\n"
    while len(keys := re.findall(link, server.log.read_text())) <= start:
        assert time.monotonic() < deadline, server.log.read_text()
        time.sleep(0.1)
    return keys[start]


def assert_refused(app, address):
    assert app.page.goto(address).status == 403
    expect(app.page.get_by_text("This workshop needs its link")).to_be_visible()


@pytest.fixture
def room(tmp_path):
    with Server(tmp_path, WORKSHOP) as server:
        yield server


@pytest.mark.parametrize("address", ["0.0.0.0", "", "*"])
def test_a_workshop_needs_one_address(address):
    with pytest.raises(InputError, match="not an address"):
        workshop.open_at(address)
    assert not workshop.is_open()


def test_nobody_gets_in_without_the_key(room, browser):
    key, before = printed_key(room), set(room.folder.rglob("*"))
    with Dashboard(room, browser) as stranger:
        for title in ("", *PAGES):
            assert_refused(stranger, f"{room.url}/{title.replace(' ', '_')}")
        for wrong in ("", key[:-1], "clé"):
            assert_refused(stranger, f"{room.url}/?key={wrong}")
        assert not any(key in cookie["value"] for cookie in stranger.context.cookies())
    assert set(room.folder.rglob("*")) == before


def test_a_download_needs_the_key_too(room, browser):
    with Dashboard(room, browser) as guest, Dashboard(room, browser) as stranger:
        guest.open(key=printed_key(room))
        with guest.page.expect_download() as started:
            guest.page.get_by_role("button", name="Templates").click()
        assert guest.context.request.get(started.value.url).body().startswith(b"PK")
        assert_refused(stranger, started.value.url)
        page_opens = """address => new Promise((answer) => {
          const socket = new WebSocket(address);
          [socket.onopen, socket.onerror] = [() => answer(true), () => answer(false)];
        })"""
        stream = f"ws://127.0.0.1:{room.port}/_stcore/stream"
        assert [app.page.evaluate(page_opens, stream) for app in (guest, stranger)] == [True, False]


def test_a_phone_stays_in_until_the_workshop_is_started_again(room, browser):
    with Dashboard(room, browser, width=390, height=844) as guest:
        guest.open(key=printed_key(room))
        guest.click("Open the demo")
        expect(guest.page).to_have_title("Synthesize · popsynth")
        assert "key" not in guest.page.url
        guest.page.reload()
        guest.see("Make the population")

        room.restart()
        assert_refused(guest, room.url)
        assert_refused(guest, f"{room.url}/?key={printed_key(room)}")
        guest.open(key=printed_key(room, 1))
        expect(guest.page.get_by_test_id("stMain").get_by_text(DEMO)).to_be_visible()


def test_guests_find_their_own_studies_and_no_others(room, browser):
    key, private = printed_key(room), room.workspace.create()
    private.update(name="The host's own")
    with Dashboard(room, browser) as ann, Dashboard(room, browser) as bob:
        ann.open(key=key)
        ann.click("Open the demo")
        expect(ann.page).to_have_title("Synthesize · popsynth")
        assert_refused(bob, ann.page.url)
        bob.open(key=key)
        for theirs in (ann.page.url, f"{room.url}/Synthesize?study={private.id}"):
            bob.page.goto(theirs)
            expect(bob.page.get_by_text("That study is not here")).to_be_visible()
        bob.go("Home")
        expect(bob.page.get_by_text("None yet.")).to_be_visible()
        ann.open()
        expect(ann.page.get_by_text(DEMO)).to_be_visible()
        expect(ann.page.get_by_text("The host's own")).to_have_count(0)

        ann.click("Invite")
        link, dialog = f"{room.url}/?key={key}", ann.page.get_by_role("dialog")
        expect(dialog).to_contain_text(link)
        drawn = segno.make_qr(link).svg_data_uri(scale=12, light="white")
        expect(dialog.locator("img")).to_have_attribute("src", drawn)
        ann.screenshot("workshop-invitation")

"""Finding an incident, understanding it and dealing with it, in a browser."""

import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from edge_ne.edge.services.web.routes import Routes
from tests.live import until

TOKEN = "0123456789abcdef"


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("node => node === document.activeElement"):
            box, height = target.bounding_box(), page.viewport_size["height"]
            assert -1 <= box["y"] < height
            return
        page.keyboard.press("Tab")
    pytest.fail("the keyboard does not reach it")


def press(page, target):
    expect(target).to_be_visible()
    tab_to(page, target)
    page.keyboard.press("Enter")


@pytest.mark.parametrize(("width", "by_keyboard"), [(1280, False), (360, False), (1280, True), (360, True)])
def test_an_incident_is_found_understood_and_dealt_with(page, start_troubled_site, width, by_keyboard):
    site, id_ = start_troubled_site(actions=True)
    page.set_viewport_size({"width": width, "height": 740})
    page.goto(site.link)
    panel, dialog = page.locator("#incidents-panel"), page.get_by_role("dialog")

    def use(name, within=panel):
        button = within.get_by_role("button", name=name, exact=True)
        press(page, button) if by_keyboard else button.click()

    expect(panel.locator(".cause")).to_contain_text("tank/full has not come")
    expect(panel.locator(".cause")).to_be_in_viewport()
    expect(panel.locator(".timeline .body")).to_contain_text("pump/started began the wait")
    expect(panel.locator(".chart .point")).to_have_count(13)
    expect(panel.locator(".legend")).to_contain_text("Limit: 500 ms")
    limit, alarm, usual = (
        panel.locator(f".chart {mark}").first.evaluate("node => node.getBBox().y + node.getBBox().height / 2")
        for mark in (".limit", ".alarm", ".point")
    )
    assert alarm < limit < usual
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    use("Acknowledge")
    expect(panel.locator(".badges")).to_contain_text("acknowledged")
    expect(panel.get_by_role("button", name="Acknowledge")).to_have_count(0)
    use("Snooze")
    use("Snooze", dialog)
    expect(panel.locator(".badges")).to_contain_text("snoozed until")
    use("Accept as normal")
    use("Cancel", dialog)
    assert site.ask("incident", id=id_)["state"] == "open"
    use("Accept as normal")
    use("Accept as normal", dialog)
    expect(panel.locator(".badges")).to_contain_text("accepted as normal")
    assert site.ask("incident", id=id_)["accepted"]
    page.reload()
    expect(panel).to_contain_text("No incident is open.")


def test_the_site_is_set_away_and_frozen_with_a_token_under_a_prefix(page, start_site):
    site = start_site(actions=True, token=TOKEN, http_prefix="/barn")
    requested, modes, dialog = [], page.locator("#modes"), page.get_by_role("dialog")
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{site.url}/barn")
    for token in ("guess", TOKEN):
        expect(page.get_by_text("The token is missing or wrong")).to_be_visible()
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    expect(page).to_have_url(f"{site.url}/barn/")
    page.reload()
    modes.get_by_role("button", name="Away").click()
    dialog.get_by_role("button", name="Away").click()
    expect(modes).to_contain_text("Away until")
    modes.get_by_role("button", name="Freeze").click()
    dialog.get_by_role("button", name="Freeze").click()
    expect(modes).to_contain_text("is frozen")
    assert all(url.startswith(f"{site.url}/barn") for url in requested)


def test_a_muted_watch_is_listed_and_can_be_unmuted(page, start_troubled_site):
    site, _ = start_troubled_site(actions=True)
    page.goto(site.link)
    page.locator("#incidents-panel").get_by_role("button", name="Mute").click()
    page.get_by_role("dialog").get_by_role("button", name="Mute").click()
    page.get_by_role("link", name="Watched").click()
    expect(page.locator("#muted-panel li")).to_contain_text("tank/full")
    page.get_by_role("button", name="Unmute").click()
    expect(page.locator("#muted-panel")).to_contain_text("Nothing is muted")
    expect(page.locator("#watches-panel")).to_contain_text(re.compile("Overdue.*within 0.5 s"))


def test_a_read_only_page_has_no_buttons_and_says_how_to_answer(page, start_troubled_site):
    site, id_ = start_troubled_site()
    page.goto(site.url)
    expect(page.locator("#incidents-panel")).to_contain_text(f"edge-ne ack {id_}")
    assert page.locator("[data-action]").count() == 0


def test_a_page_of_another_origin_changes_nothing(page, start_site, tmp_path, monkeypatch):
    site, methods, answer = start_site(actions=True), [], Routes._answer
    monkeypatch.setattr(
        Routes,
        "_answer",
        lambda self, request, path: (methods.append(request.method), answer(self, request, path))[1],
    )
    page.goto(site.link)
    (other := tmp_path / "other").mkdir()
    (other / "index.html").write_text(
        f"<form method=post enctype=text/plain action={site.url}/api/action>"
        """<input name='{"action": "freeze", "target": "' value='"}'><button>Go</button></form>"""
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=other)) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        page = page.context.new_page()  # Firefox counts each refusal as an error of the page's.
        page.goto(f"http://127.0.0.1:{server.server_port}")
        page.evaluate(
            """url => Promise.allSettled(["cors", "no-cors"].map(mode => fetch(url, {
                method: "POST", mode, headers: {"Content-Type": "application/json"},
                body: '{"action": "freeze"}'
            })))""",
            f"{site.url}/api/action",
        )
        page.get_by_role("button").click()
        until(lambda: methods.count("POST") == 2 and "OPTIONS" in methods)
        server.shutdown()
    assert not site.ask("status")["frozen"]

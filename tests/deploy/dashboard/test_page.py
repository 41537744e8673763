"""The page in real Chromium."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.browser import open_browser
from tests.support.colour_model import flat_frame

OTHER_SITE = """async (url) => {
    const body = JSON.stringify({id: 7, command: "start_meal", subject: "stranger"});
    const tries = [
        fetch(url + "stations").then((response) => response.text()),
        fetch(url + "stations/0/command", {method: "POST", headers: {"Content-Type": "application/json"}, body}),
        fetch(url + "stations/0/command", {method: "POST", mode: "no-cors", body}),
        Object.assign(new Image(), {src: url + "stations/0/view.jpg"}).decode(),
    ];
    return (await Promise.allSettled(tries)).map((result) => result.status);
}"""


@pytest.fixture
def phone():
    with open_browser() as browser:
        yield browser.new_context(viewport={"width": 360, "height": 740}, is_mobile=True)


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "index.html").write_text("another site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_meal_on_a_phone(serve, camera, phone, other_site):
    from playwright.sync_api import expect  # noqa: PLC0415  (absent where the test is skipped)

    expect.set_options(timeout=15_000)
    url, station = serve()
    page, asked = phone.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(url)
    expect(page.locator(".words")).to_have_text("Waiting for a meal")
    page.get_by_label("Subject").fill("<i>room 7</i>")
    page.get_by_role("button", name="Start meal").click()
    expect(page.locator(".answer")).to_contain_text("next steady plate")

    stranger = phone.new_page()
    stranger.goto(other_site)
    assert stranger.evaluate(OTHER_SITE, url) == ["rejected"] * 4
    page.bring_to_front()

    camera.frame = flat_frame(1)
    expect(page.locator(".total")).to_contain_text("100% left (9")
    camera.frame = flat_frame(0.8)
    expect(page.locator(".foods")).to_contain_text(re.compile("porridge(79|80|81)%"))
    assert page.locator(".view").evaluate("(image) => image.naturalWidth") == 640
    assert len(page.locator("polyline").get_attribute("points").split()) >= 4
    page.get_by_role("button", name="End meal").click()
    expect(page.locator(".recent")).to_contain_text(re.compile("<i>room 7</i>(19|20|21)% eaten, low"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(each.removeprefix("blob:").startswith(url) for each in asked)
    station.terminate()
    expect(page.get_by_role("alert")).to_contain_text("No connection")

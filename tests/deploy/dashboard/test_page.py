"""The page in real Chromium."""

import re
import subprocess
import threading
from datetime import datetime, timedelta, timezone
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from platewatch.deploy.outputs.embedded_broker import is_listening
from tests.support.brokers import free_port, wait_until
from tests.support.browser import open_browser
from tests.support.colour_model import flat_frame
from tests.support.journals import course, stored_rows, write_journal
from tests.support.running import RUN_CAMERA

OTHER_SITE = """async (url) => {
    const body = JSON.stringify({id: 7, command: "start_meal", subject: "stranger"});
    const tries = [
        fetch(url + "tables").then((response) => response.text()),
        fetch(url + "command?table=t", {method: "POST", headers: {"Content-Type": "application/json"}, body}),
        fetch(url + "command?table=t", {method: "POST", mode: "no-cors", body}),
        Object.assign(new Image(), {src: url + "view.jpg?table=t"}).decode(),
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


@pytest.fixture
def expect():
    expect = pytest.importorskip("playwright.sync_api").expect
    expect.set_options(timeout=20_000)
    return expect


def give_name(page, name, button="The next tray is theirs"):
    page.get_by_label("Resident").fill(name)
    page.get_by_role("button", name=button).dblclick()


def test_a_meal_from_a_name_on_a_phone_to_the_residents_week(serve, camera, phone, other_site, expect):
    url, station = serve()
    page, second, asked = phone.new_page(), phone.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    for each in (page, second):
        each.goto(url)
    give_name(page, "<i>Zoë</i>")
    expect(second.locator(".next b")).to_have_text("<i>Zoë</i>")
    give_name(second, "Bob")
    expect(second.locator(".answer")).to_contain_text("another name is waiting")
    second.goto(other_site)
    assert second.evaluate(OTHER_SITE, url) == ["rejected"] * 4

    station.kill()
    expect(page.get_by_role("alert")).to_contain_text("No connection to the device since")
    expect(page.locator("section")).to_be_hidden()
    serve(port=urlsplit(url).port)
    expect(page.locator(".words")).to_have_text("Waiting for a meal")
    page.wait_for_timeout(1500)  # until it has seen that the table is bare
    camera.frame = flat_frame(1)
    expect(page.locator(".whose")).to_have_text("This meal: <i>Zoë</i>")
    camera.frame = flat_frame(0.8)
    expect(page.locator(".foods")).to_contain_text(re.compile("porridge(79|80|81)%"))
    assert page.locator(".view").evaluate("(image) => image.naturalWidth") == 640

    page.get_by_role("button", name="End meal").click()
    page.once("dialog", lambda dialog: dialog.accept("Sam"))
    page.get_by_role("button", name="Undo End").click()
    camera.frame = flat_frame(0.6)
    expect(page.locator(".foods")).to_contain_text(re.compile("porridge(59|60|61)%"))
    page.get_by_role("button", name="End meal").click()
    expect(page.locator(".recent")).to_contain_text(re.compile("<i>Zoë</i>(39|40|41)% eaten, low"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.locator(".recent a").click()
    page.get_by_label("Percent eaten").fill("90")
    page.get_by_label("Reason").fill("Finished it in her room")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".recent")).to_contain_text("90% eaten ✎")
    page.get_by_role("link", name="Residents").click()
    page.get_by_role("link", name="<i>Zoë</i>").click()
    expect(page.locator(".footnotes")).to_contain_text("set to 90% eaten, by Sam")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(each.removeprefix("blob:").startswith(url) for each in asked)


def test_seat_plan_claims_and_a_dead_camera_at_a_glance(camera, phone, colour_model, tmp_path, cleanup, expect):
    (tmp_path / "seats.csv").write_text("resident,table\nAnn,Table 2\n")
    write_journal(tmp_path, [course(datetime.now(timezone.utc) - timedelta(hours=5), station="table-3")])
    camera.frame, port = flat_frame(1), free_port()
    cameras = [f"table-{n}={camera.url if n < 10 else f'http://127.0.0.1:{free_port()}/'}" for n in (3, 2, 10)]
    flags = ["--model", colour_model, "--mqtt", "off", "--state-dir", tmp_path, "--seat-plan", tmp_path / "seats.csv"]
    device = subprocess.Popen(
        [*RUN_CAMERA, *map(str, [*flags, "--dashboard", port]), *(f"--camera={c}" for c in cameras)]
    )
    cleanup.callback(device.wait)
    cleanup.callback(device.kill)
    wait_until(lambda: is_listening(port), 60)
    page = phone.new_page()
    page.goto(f"http://127.0.0.1:{port}/")
    expect(page.locator("#tiles a")).to_have_text(
        ["table-10No camera", "table-2AnnCheck, 100%", "table-3No nameCheck, 100%"]
    )
    page.get_by_role("link", name="table-3").click()
    give_name(page, "Bob", "This tray is theirs")
    expect(page.locator(".whose")).to_have_text("This meal: Bob")

    page.get_by_role("link", name="To do").click()
    page.get_by_role("row", name="80%").get_by_role("link", name="Claim").click()
    page.get_by_label("Resident").fill("Cy")
    page.get_by_label("Your name").fill("Sam")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("To claim or check: 2")
    assert [row["subject"] for row in stored_rows(tmp_path) if row["status"] == "ok"] == ["Cy"]

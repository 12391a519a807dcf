"""The pages, in a real browser."""

import json
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from ground_station.analysis.report import read_flights, report_page
from tests.ground_station.analysis.test_endings import KILLED
from tests.ground_station.flights import (
    campus_records,
    ending,
    relay_records,
    serve_records,
    status,
)
from tests.support import UAVMEC, write_log
from uav_agent.log import read_log
from uav_agent.log.feed import Feed
from uav_agent.records import Ending, VehicleState

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
NAMES = ["</script><script>alert(1)</script>", "<script>", "=1+1", "<img src=x onerror=alert(1)>"]
PAINTED = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
    .data.some(value => value)"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium or Chrome on the PATH")
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """It must not fail, open a dialog, or ask for anything from elsewhere."""
    page, trouble, asked = browser.new_page(viewport={"width": 1000, "height": 700}), [], []
    page.set_default_timeout(120_000)
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: asked.append(request.url))
    yield page
    url = page.url
    page.close()
    assert trouble == []
    assert all(each.startswith(url) for each in asked)


@contextmanager
def serving(*args):
    """A command that prints its page's address, and that address."""
    with subprocess.Popen([*UAVMEC, *map(str, args)], stdout=-1, stderr=-1, text=True) as process:
        try:
            found = (re.search(r"http://\S+", line) for line in process.stderr)
            yield process, next(filter(None, found))[0]
        finally:
            process.terminate()
            process.communicate()


def readout(page, name):
    return page.locator(f"[data-readout='{name}']:visible")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


@contextmanager
def repeating(feed, latest):
    """Publish `latest[0]` over and over, as an agent does its status."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.3):
            feed.publish(latest[0])

    threading.Thread(target=repeat).start()
    try:
        yield
    finally:
        done.set()


def test_pressing_return_lands_a_real_flight(page, tmp_path):
    log = tmp_path / "flight.mcap"
    flight = ["fly", "field", "--policy", "centroid", "--speed", 5, "--seconds", 900]
    with serving(*flight, "--log", log, "--json") as (process, url):
        page.goto(url)
        expect(readout(page, "Serving")).to_contain_text("user")
        expect(readout(page, "Altitude")).to_have_text(re.compile(r"(29|30)\.\d m"))
        button(page, "Return").click()
        expect(page.locator("#answer")).to_contain_text("Return: taken")
        expect(button(page, "Hold")).to_be_disabled()
        expect(page.locator("#banner")).to_contain_text("The flight is over")
        expect(readout(page, "Mode")).to_contain_text("disarmed")
        expect(readout(page, "Altitude")).to_have_text(re.compile(r"^-?0\.\d m"))
        result = json.loads(process.communicate()[0])
    assert "operator" in result["outcome"]
    records = list(read_log(log))
    assert [record.outcome for record in records if isinstance(record, Ending)] == [
        result["outcome"]
    ]
    assert not [record for record in records if isinstance(record, VehicleState)][-1].armed


def test_the_live_page_follows_the_agent_and_looks_stale_without_it(page, tmp_path):
    taken, latest = [], [status(104.0)]
    with (
        Feed("tcp://127.0.0.1:*", None, on_order=taken.append) as feed,
        serving("station", "--agent", feed.endpoint, "--log", tmp_path / "a.mcap", "--port", 0) as (
            process,
            url,
        ),
    ):
        page.goto(url)
        expect(button(page, "Return")).to_be_disabled()
        for record in list(serve_records(1, NAMES[:1]))[:-4]:
            feed.publish(record)
        with repeating(feed, latest):
            expect(readout(page, "Serving")).to_have_text(NAMES[0])
            expect(page.locator(".events")).to_contain_text(NAMES[0])
            expect(page.locator("#contact")).to_contain_text("Live")
            expect(button(page, "Handover")).to_be_hidden()
            button(page, "Hold").click()
            expect(page.locator("#answer")).to_contain_text("Hold: taken")
            assert taken == ["hold"]

            lost = dict.fromkeys(["hold", "resume", "return", "land"], "the pilot has <b>control")
            latest[0] = status(104.0, "observing", refusals=lost)
            expect(page.locator("#reasons")).to_have_text(
                "Hold, Resume, Return, Land: the pilot has <b>control"
            )
            expect(button(page, "Land")).to_be_disabled()
            expect(button(page, "Handover")).to_be_enabled()
        expect(page.locator("#banner")).to_contain_text("has reported nothing")
        expect(page.locator(".instruments").first).to_have_css("filter", "grayscale(1)")
        feed.publish(ending(105.0, "the pilot took over"))
        expect(page.locator("#banner")).to_have_text("The flight is over: the pilot took over")
        assert process.wait(60) == 0


def test_every_page_learns_the_outcome_even_with_its_timers_stopped(browser, page, tmp_path):
    """A browser all but stops the timers of a hidden tab."""
    with (
        browser.new_page() as hidden,
        Feed("tcp://127.0.0.1:*", None) as feed,
        serving("station", "--agent", feed.endpoint, "--log", tmp_path / "a.mcap", "--port", 0) as (
            process,
            url,
        ),
    ):
        hidden.add_init_script("window.setTimeout = window.setInterval = () => 0")
        for each in (page, hidden):
            with each.expect_response("**/state"):
                each.goto(url)
        *flight, last = serve_records(1, NAMES[:1])
        for record in (*flight, last):
            feed.publish(record)
        assert process.wait(60) == 0
        for each in (page, hidden):
            expect(each.locator("#banner")).to_have_text(f"The flight is over: {last.outcome}")
            expect(readout(each, "Phase")).to_have_text("returning")


def test_a_replay_moves_with_its_slider(page, tmp_path):
    write_log(tmp_path / "a.mcap", serve_records(3))
    with serving("station", "--replay", tmp_path / "a.mcap", "--port", 0) as (_, url):
        page.goto(url)
    expect(readout(page, "Phase")).to_have_text("serving")
    page.get_by_role("slider").fill("1")
    expect(readout(page, "Phase")).to_have_text("climbing")
    expect(readout(page, "Altitude")).to_have_text("10.0 m")
    button(page, "Play").click()
    expect(readout(page, "Phase")).to_have_text("returning")


def test_a_report_opens_on_its_figures_and_shows_nothing_past_the_agents_end(page, tmp_path):
    write_log(tmp_path / "a.mcap", KILLED)
    (reported,) = read_flights([tmp_path / "a.mcap"])
    (tmp_path / "a.html").write_text(report_page([reported]), "utf-8")
    page.goto((tmp_path / "a.html").as_uri())
    so_far = page.locator(".key", has_text="so far").locator(".value")
    expect(so_far).to_have_text(f"{reported.summary['flown']['delay_s']:.2f}")
    expect(readout(page, "Phase")).to_have_text("serving")
    page.get_by_role("slider").fill("10")
    expect(readout(page, "Phase")).to_have_text("–")


def test_the_report_draws_every_flight_and_keeps_names_as_text(page, tmp_path):
    logs = {
        "<b>real": serve_records(2, NAMES, simulated=False, policy=NAMES[0]),
        "relay": relay_records(),
        "refused": [next(relay_records()), ending(100, NAMES[0])],
    }
    for name, records in logs.items():
        write_log(tmp_path / f"{name}.mcap", records)
    out = tmp_path / "report.html"
    out.write_text(report_page(read_flights([tmp_path / f"{name}.mcap" for name in logs])), "utf-8")
    page.goto(out.as_uri())
    for name in NAMES:
        expect(page.get_by_role("rowheader", name=name, exact=True)).to_be_visible()
    expect(page.locator(".comparison")).to_contain_text("Task delay, 99th percentile")
    assert page.locator("script").count() == 2
    for name in ("<b>real", "relay"):
        page.get_by_role("tab", name=name).click()
        canvases = page.locator(".flight:visible canvas")
        assert canvases.evaluate_all(f"all => all.map({PAINTED})") == [True] * 8
    page.get_by_role("tab", name="refused").click()
    expect(page.locator(".flight:visible .badge")).to_have_text(NAMES[0])


def test_the_map_shows_the_site_and_a_free_height_is_charted_beside_it(page, tmp_path):
    write_log(tmp_path / "a.mcap", campus_records())
    (tmp_path / "a.html").write_text(report_page(read_flights([tmp_path / "a.mcap"])), "utf-8")
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator(".cautions li")).to_have_text("<b>untrained</b> (2 times)")
    expect(page.locator(".map figcaption")).to_contain_text("buildings, to 64 m")
    expect(page.locator(".stage .chart b").last).to_have_text("Altitude")
    colours = """places => {
        const map = new SiteMap(document.querySelector(".map-slot"), flights[0]);
        map.draw([0, 0]);
        const pen = map.ground.getContext("2d");
        return places.map(at => [...pen.getImageData(...map.place(...at), 1, 1).data]);
    }"""
    tower, roof, yard, zone = page.evaluate(colours, [(45, 58), (130, 220), (160, 220), (375, 70)])
    assert sum(tower) < sum(roof) - 100 < sum(yard) - 150 and zone[0] > zone[1] + 20

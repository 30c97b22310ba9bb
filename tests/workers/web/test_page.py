"""The live page, in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.tools import program
from tests.workers.web.shop import AWKWARD_ID, CITIES, KETTLE, MARKUP, TOKEN, rides

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser, shop):
    """Fails its test on a script error, a breach of the page's policy, or an outside request."""
    url, faults = shop.workers[0].url, []
    with browser.new_context(
        http_credentials={"username": "", "password": TOKEN},
        viewport={"width": 1440, "height": 1600},
    ) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        page.goto(url)
        yield page
    assert not faults


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_clusters_are_drawn_as_they_change(page, shop):
    shop.rig.send("rides", rides("moving", [(0, 0), (40, 20)]))
    places = card(page, "places")
    expect(places.get_by_label("city").locator("option")).to_have_count(len(CITIES) + 1)
    places.get_by_label("city").select_option("moving")
    shop.rig.wait(lambda: shop.ask("/api/models/places/clusters?key=moving").status == 200)
    expect(places.locator(".cells")).to_have_count(2)
    lower, upper = sorted(boxes(places), key=lambda box: box["x"])
    assert lower["x"] + lower["width"] < upper["x"]
    assert upper["y"] + upper["height"] < lower["y"]

    shop.rig.send("rides", rides("moving", [(0, 0), (40, 20), (20, -30)]))
    expect(places.locator(".cells")).to_have_count(3)
    expect(places.locator(".history .born")).to_have_count(3)
    expect(places.locator(".caption")).to_contain_text("3 clusters in 600 points")

    places.get_by_label("Log scale").check()
    near_zero, *others = sorted(boxes(places), key=lambda box: box["x"])
    assert all(near_zero["width"] > 3 * box["width"] for box in others)

    places.get_by_label("Up").select_option("fare")
    expect(places.locator(".axes .name")).to_have_text(["x", "fare"])
    assert max(box["y"] for box in boxes(places)) < min(b["y"] + b["height"] for b in boxes(places))


def boxes(region):
    measure = "e => [...e.querySelectorAll('.cells')].map(c => c.getBoundingClientRect().toJSON())"
    return region.evaluate(measure)


def test_a_cluster_across_longitude_180_is_drawn_in_one_piece(page):
    globe = card(page, "globe")
    expect(globe.locator(".cells")).to_have_count(1)
    expect(globe.locator(".axes .name")).to_have_text(["lon", "lat"])
    ticks = [float(text) for text in globe.locator(".axes text:not(.name)").all_text_contents()]
    longitudes = [tick for tick in ticks if not -18 < tick < -16]
    assert min(longitudes) < 0 < max(longitudes)
    assert all(179 < abs(tick) <= 180 for tick in longitudes)


def test_an_entity_is_found_compared_and_explained(page):
    things = card(page, "things")
    things.get_by_label("Search").fill("aurelia kettle")
    titles = things.locator(".members tr", has_text="title").locator("td:not(.merged)")
    expect(titles.first).to_contain_text("kettle", ignore_case=True)
    assert set(titles.all_text_contents()) == {KETTLE["title"], KETTLE["title"].upper()}
    expect(things.locator(".why .pill.good")).to_be_visible()
    expect(things.locator(".why tr", has_text="title")).to_contain_text("100%")

    things.get_by_label("Search").fill("zzzzqq")
    expect(things.locator(".results")).to_have_text("Nothing matches.")
    things.get_by_label("Search").fill(f"depot/{AWKWARD_ID}")
    expect(things.locator(".members")).to_contain_text(KETTLE["title"])


def test_sources_show_their_mapping_and_troubles(page):
    expect(page.locator("#health")).to_have_text("Needs attention")
    expect(page.get_by_role("alert")).to_contain_text("Source broken is paused")
    for source, shown in (("store", "item.name"), ("rides", "0:3600")):
        line = page.locator("details", has=page.locator("summary b", has_text=source))
        line.locator("summary").click()
        expect(line.get_by_role("cell", name=shown)).to_be_visible()


def test_markup_in_records_stays_text(page):
    card(page, "places").get_by_label("city").select_option(MARKUP)
    things = card(page, "things")
    things.get_by_label("Search").fill("trojan")
    expect(things.locator(".results")).to_contain_text(MARKUP)
    expect(things.locator(".members")).to_contain_text(f"Trojan {MARKUP}")
    expect(things.locator(".why .pill")).to_be_visible()
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("window.hacked") is None


def test_the_page_says_when_the_worker_is_away_and_recovers(page):
    expect(page.locator("#health")).to_have_text("Needs attention")
    page.context.set_offline(True)
    expect(page.locator("#health")).to_have_text("No answer")
    page.context.set_offline(False)
    expect(page.locator("#health")).to_have_text("Needs attention")

"""The live page in Chromium, on two workers."""

import pytest
from playwright.sync_api import expect

from tests.workers.web.browsing import boxes, card, enter
from tests.workers.web.shop import AWKWARD_ID, CITIES, KETTLE, MARKUP, rides


@pytest.fixture
def page(visit, shop):
    return visit(shop.workers[0].url)


def test_clusters_are_drawn_as_they_change(page, shop):
    shop.rig.send("rides", rides("moving", [(0, 0), (40, 20)]))
    places = card(page, "places")
    shop.rig.wait(lambda: shop.ask("/api/models/places/clusters?key=moving").status == 200)
    enter(places.get_by_label("city"), "moving")
    expect(places.locator("datalist option")).to_have_count(len(CITIES) + 1)
    expect(places.locator(".cells")).to_have_count(2)
    lower, upper = sorted(boxes(places), key=lambda box: box["x"])
    assert lower["x"] + lower["width"] < upper["x"]
    assert upper["y"] + upper["height"] < lower["y"]

    shop.rig.send("rides", rides("moving", [(0, 0), (40, 20), (20, -30)]))
    expect(places.locator(".cells")).to_have_count(3)
    expect(places.locator(".history .born")).to_have_count(3)
    expect(places.locator(".caption")).to_contain_text("3 clusters in 600 points")

    places.get_by_label("Scale").select_option("Logarithmic")
    near_zero, *others = sorted(boxes(places), key=lambda box: box["x"])
    assert all(near_zero["width"] > 3 * box["width"] for box in others)

    places.get_by_label("Up").select_option("fare")
    expect(places.locator(".axes .name")).to_have_text(["x", "fare"])
    assert max(box["y"] for box in boxes(places)) < min(b["y"] + b["height"] for b in boxes(places))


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
    expect(things.locator(".results").first).to_contain_text("nothing has these words")
    things.get_by_label("Search").fill(f"depot/{AWKWARD_ID}")
    expect(things.locator(".members")).to_contain_text(KETTLE["title"])


def test_sources_show_their_mapping_and_troubles(page):
    expect(page.locator("#health")).to_have_text("Needs attention")
    expect(page.get_by_role("alert")).to_contain_text("Source broken is paused")
    expect(page.locator("summary", has_text="broken")).to_contain_text("Mend the pipeline")
    for source, shown in (("store", "item.name"), ("rides", "offset 3600")):
        line = page.locator("details", has=page.locator("summary b", has_text=source))
        line.locator("summary").click()
        expect(line.get_by_text(shown)).to_be_visible()


def test_markup_in_records_stays_text(page):
    enter(card(page, "places").get_by_label("city"), MARKUP)
    things = card(page, "things")
    things.get_by_label("Search").fill("trojan")
    expect(things.locator(".results").first).to_contain_text(MARKUP)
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

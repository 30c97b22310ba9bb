"""Clusters on the live page."""

import math
import random
import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.workers.web.browsing import boxes, card, enter
from tests.workers.web.desk import WINDOW

GRID = [(100 * (n % 6), 100 * (n // 6)) for n in range(36)]
OSLO, LISBON, SINGAPORE = (59.91, 10.75), (38.72, -9.14), (1.35, 103.82)


@pytest.fixture
def page(visit, desk):
    return visit(desk.url)


def blobs(site, centres, count=WINDOW):
    rng, places = random.Random(0), (centres[n % len(centres)] for n in range(count))
    return [{"site": site, "x": rng.gauss(x, 1), "y": rng.gauss(y, 1)} for x, y in places]


def around(rng, place, metres):
    angle, degrees = rng.uniform(0, math.tau), metres / 111_195
    east = degrees * math.cos(angle) / math.cos(math.radians(place[0]))
    return {"lat": place[0] + degrees * math.sin(angle), "lon": place[1] + east}


def shapes_of(page, site):
    enter((shapes := card(page, "shapes")).get_by_label("site"), site)
    return shapes


def overlap(a, b):
    sides = ("left", "right"), ("top", "bottom")
    return all(a[low] < b[high] and b[low] < a[high] for low, high in sides)


def test_36_clusters_are_listed_and_no_label_hides_one(page, desk):
    desk.rig.send("plane", blobs("grid", GRID))
    shapes = shapes_of(page, "grid")
    expect(shapes.locator(".listed button")).to_have_count(36)
    rows = [line.split("\t") for line in shapes.locator(".listed tr:has(button)").all_inner_texts()]
    centres = {tuple(round(float(n)) for n in row[2].split(",")) for row in rows}
    assert centres == set(GRID) and all(90 < int(row[1]) <= 100 for row in rows)
    assert all(1 < float(half) < 5 for row in rows for half in row[3].split(","))
    marks = boxes(shapes) + boxes(shapes, ".label circle")
    assert len(marks) == 72 and not any(overlap(*two) for two in combinations(marks, 2))


def test_a_ring_in_a_far_city_is_round_when_zoomed_to(page, desk):
    rng, cities = random.Random(0), card(page, "cities")
    places = [OSLO, OSLO, LISBON, SINGAPORE] * (WINDOW // 4)
    desk.rig.send("globe", [around(rng, place, rng.gauss(3000, 100)) for place in places])
    expect(cities.locator(".cells")).to_have_count(3)
    oslo = cities.locator(".listed tr", has_text="59.9")
    expect(oslo).to_contain_text(re.compile(r"(2\.9\d|3|3\.0\d) km"))
    assert boxes(cities)[0]["width"] < 10
    oslo.get_by_role("button").click()
    ring = boxes(cities)[0]
    assert ring["width"] > 200 and ring["width"] == pytest.approx(ring["height"], rel=0.1)
    cities.get_by_label("Zoom out").click()
    assert boxes(cities)[0]["width"] == pytest.approx(ring["width"] / 2, rel=0.1)
    cities.get_by_role("button", name="Fit").click()
    assert boxes(cities)[0]["width"] < 10


def test_history_outlasts_the_window_and_has_times(page, desk):
    desk.rig.send("blinks", blobs("gone", [(0, 0)], 200))
    enter((brief := card(page, "brief")).get_by_label("site"), "gone")
    expect(brief.locator(".caption")).to_have_text("Its window is empty.")
    expect(brief.locator(".history li")).to_have_class(["ended", "born"])
    expect(brief.locator(".history time")).to_have_text([re.compile(r"\d\d:\d\d:\d\d")] * 2)
    desk.rig.send("blinks", blobs("gone", [(0, 0)], 200))
    expect(brief.locator(".history .born")).to_have_count(2)


def test_one_control_names_the_key_among_many(page, desk):
    desk.rig.send("plane", [{"site": f"site {n}", "x": 0, "y": 0} for n in range(150)])
    shapes = shapes_of(page, "site 99")  # the last by name, so it is not among those offered
    expect(shapes.locator(".caption")).to_contain_text("no bucket has closed")
    expect(shapes.get_by_label("site")).to_have_count(1)
    shapes.get_by_label("site").click()
    expect(shapes.locator("datalist option")).to_have_count(100)
    shapes.get_by_role("heading", name="History").click()
    expect(shapes.get_by_label("site")).to_have_value("site 99")
    enter(shapes.get_by_label("site"), "nowhere")
    expect(shapes.locator(".caption")).to_have_text("No point has had this key.")


def test_the_address_keeps_the_key_fields_scale_and_zoom(visit, page, desk):
    desk.rig.send("plane", blobs("kept & #shared", GRID[:2]))
    shapes = shapes_of(page, "kept & #shared")
    expect(shapes.locator(".cells")).to_have_count(2)
    choices = {"Across": "y", "Up": "x", "Scale": "fill"}
    for label, value in choices.items():
        shapes.get_by_label(label).select_option(value)
    shapes.get_by_label("Zoom out").click()
    shared = card(visit(page.url), "shapes")
    for label, value in (choices | {"site": "kept & #shared"}).items():
        expect(shared.get_by_label(label)).to_have_value(value)
    expect(shared.locator(".axes text")).to_have_text(
        shapes.locator(".axes text").all_text_contents()
    )


def test_outliers_and_novel_clusters_are_shown(page, desk):
    desk.rig.send("plane", [*blobs("odd", GRID[:2]), {"site": "odd", "x": 50.25, "y": 1.5}])
    shapes = shapes_of(page, "odd")
    expect(shapes.locator(".outliers li").first).to_contain_text("x 50.25, y 1.5")
    expect(shapes.locator(".crosses")).to_be_visible()
    for centres in (GRID[:1], GRID[:3]):  # one ends and comes back, beside a new one
        desk.rig.send("plane", blobs("odd", centres))
    expect(shapes.locator(".cells")).to_have_count(3)
    expect(shapes.locator(".history .born", has_text="like")).to_have_count(1)
    for x, is_novel in ((100, False), (200, True)):
        line = shapes.locator(
            ".listed tr", has=page.get_by_text(re.compile(rf"^{x}(\.\d+)?, |^{x - 1}\.\d+, "))
        )
        assert ("novel" in line.inner_text()) == is_novel


def test_a_hot_spot_is_shown_with_its_density(page, desk):
    rng, crowds = random.Random(0), card(page, "crowds")
    reaches = [
        5000 * math.sqrt(rng.random()) if n % 10 else rng.uniform(0, 100) for n in range(WINDOW)
    ]
    desk.rig.send("pickups", [around(rng, LISBON, metres) for metres in reaches])
    expect(crowds.locator(".caption")).to_contain_text("1 hot-spot in")
    expect(crowds.locator(".listed tr", has_text="38.72")).to_contain_text("× denser")


def test_one_number_is_drawn_along_one_axis_with_the_commonest_category(page, desk):
    calls = [
        point | {"status": "500" if n % 10 else "200"}
        for n, point in enumerate(blobs("", GRID[:3]))
    ]
    desk.rig.send("calls", calls)
    expect((timings := card(page, "timings")).locator(".listed tr").nth(1)).to_contain_text(
        "status: 500"
    )
    expect(timings.locator(".listed th").nth(2)).to_have_text("Centre: x")
    assert len({(box["top"], box["bottom"]) for box in boxes(timings)}) == 1

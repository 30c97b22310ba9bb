"""Entities on the live page: reading them, and deciding on them."""

import re
from urllib.parse import quote_plus

import pytest
from playwright.sync_api import expect

from tests.workers.web.browsing import PHONE, boxes, card


@pytest.fixture
def customers(visit, desk):
    return card(visit(desk.url), "customers")


def person(name, number):
    mailbox = name.lower().replace(" ", ".")
    contact = {"email": f"{mailbox}@example.org", "phone": f"7{number} 555 02{number}"}
    return {"name": name, "street": f"{number} {name.split()[1]} Walk", "town": "Yarm", **contact}


def search(region, text):
    """The address takes the text once its hits have replaced the earlier ones."""
    region.get_by_role("searchbox", name="Search").fill(text)
    expect(region.page).to_have_url(re.compile(rf"\.q={re.escape(quote_plus(text))}(&|$)"))


def test_an_open_entity_follows_its_records(customers, desk):
    wanda = person("Wanda Pickering", 11)
    desk.add({"w1": wanda, "w2": wanda, "w3": wanda}, 3)
    search(customers, "wanda pickering")
    members = customers.locator(".members")
    members.get_by_text("3 records").click()
    desk.add({"w2": wanda | {"town": "YARM"}})
    expect(members).to_contain_text("YARM")
    desk.rig.send("shop", [None], ["w2"])
    expect(members).to_contain_text("2 records")
    expect(customers.locator(".results").first).to_contain_text("2 records")
    expect(customers).not_to_contain_text("YARM")
    desk.rig.send("shop", [None, None], ["w1", "w3"])
    expect(members).to_contain_text("no such entity")


def test_an_id_opens_its_own_entity_or_none(customers, desk):
    desk.add(
        {"7001": person("Osric Fenwick", 12), "x": person("Tilda Brambling", 13) | {"flat": 7001}}
    )
    members, results = customers.locator(".members"), customers.locator(".results").first
    for text in ("7001", "shop/7001"):
        search(customers, text)
        expect(members).to_contain_text("Osric")
        search(customers, "shop/7002")
        expect(results).to_contain_text("No such record")
        expect(members).to_be_hidden()
    desk.rig.send("shop", [None], ["7001"])
    desk.rig.wait(lambda: not desk.entity_of("7001"))
    search(customers, "7001")
    expect(results).to_contain_text("Tilda")
    expect(results).to_contain_text("No such record")
    expect(members).to_be_hidden()


def test_a_new_search_opens_its_best_hit_in_view(customers, desk):
    search(customers, "ashford")
    results = customers.locator(".results").first
    expect(results.locator("[data-id]").last).to_contain_text("Ashford")
    results.locator("[data-id]").last.click()
    assert results.evaluate("list => list.scrollTop") > 0
    search(customers, "westbury")
    best = desk.ask("customers/entities?q=westbury").json[0]["id"]
    expect(customers.locator(".members h3")).to_contain_text(best)
    expect(results.get_by_role("button", pressed=True)).to_have_attribute("data-id", best)
    assert results.evaluate("list => list.scrollTop") == 0
    results.get_by_role("button", name="More").click()
    expect(results.locator("[data-id]").nth(30)).to_contain_text("Westbury")


def test_any_of_200_members_can_be_seen_and_compared(customers, desk):
    ids = [f"m{n}" for n in range(200)]
    desk.add(dict.fromkeys(ids, person("Quentin Thackeray", 14)), 200)
    search(customers, "thackeray")
    seen = []
    for first in range(1, 200, 20):
        expect(customers.locator(".pager")).to_contain_text(f"{first} to {first + 19}")
        seen += customers.locator(".members tr:first-child small").all_text_contents()
        customers.get_by_label("Later members").click(force=True)
    assert sorted(seen) == sorted(ids)
    customers.get_by_label("with", exact=True).select_option("shop/m57")
    expect(customers.locator(".entity .evidence")).to_contain_text("m57")
    search(customers, "m133")
    expect(customers.locator(".members")).to_contain_text("m133")


def test_aligned_fields_share_a_row(customers, desk):
    def with_both(entity):
        records = desk.ask(f"customers/entities/{entity['id']}").json["records"]
        fields = {name: value for record in records for name, value in record["fields"].items()}
        return len(records) == 2 and fields.get("email", 0) == fields.get("reply_to") and fields

    entities = desk.ask("customers/entities?limit=200").json
    fields = next(filter(None, map(with_both, entities)))
    search(customers, fields["email"])
    line = customers.locator(".members tr", has_text=fields["email"])
    expect(line).to_have_count(1)
    expect(line.locator("td", has_text=fields["email"])).to_have_count(3)
    expect(line.locator(".differs")).to_have_count(0)


def test_long_text_is_readable_on_a_phone(visit, desk):
    stem, fields = "urn:example:customer:" + "0" * 80, {"n" * 90: "w" * 3000}
    desk.add({stem + end: person("Ursula Wintergreen", 15) | fields for end in "AB"}, 2)
    page = visit(desk.url, PHONE)
    search(customers := card(page, "customers"), "wintergreen")
    expect(customers.locator(".entity .evidence")).to_contain_text(stem + "B")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    cut_off = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
    assert customers.locator(".boxed").evaluate_all(cut_off) == 0
    assert all(box["width"] < 200 and box["height"] < 130 for box in boxes(customers, ".entity td"))
    options = customers.get_by_label("Compare").locator("option").all_text_contents()
    assert {text[-1] for text in options} == {"A", "B"}


def test_the_address_keeps_the_search_and_the_entity(visit, customers):
    search(customers, "redcliffe")
    hit = customers.locator(".results [data-id]").nth(2)
    expect(customers.locator(".results [data-id]").last).to_contain_text("Redcliffe")
    hit.click()
    expect(customers.locator(".members h3")).to_contain_text(id := hit.get_attribute("data-id"))
    shared = card(visit(customers.page.url), "customers")
    expect(shared.get_by_role("searchbox", name="Search")).to_have_value("redcliffe")
    expect(shared.get_by_role("button", pressed=True).last).to_have_attribute("data-id", id)
    expect(shared.locator(".members h3")).to_contain_text(id)


def test_records_are_split_and_joined_from_the_card(customers, desk):
    twin = person("Perpetua Holloway", 16)
    desk.add({"p1": twin, "p2": twin}, 2)
    desk.add(dict.fromkeys(("z1", "z2", "z3"), person("Zebedee Crane", 17)), 3)
    search(customers, "shop/p1")
    expect(customers.locator(".members")).to_contain_text("Perpetua")
    customers.get_by_role("button", name="Split them").click()
    expect(customers.locator(".outcome")).to_contain_text("Split, into 1 record and 1 record")
    assert desk.entity_of("p1")["id"] != desk.entity_of("p2")["id"]
    customers.get_by_role("button", name="Withdraw").click()
    desk.rig.wait(lambda: desk.entity_of("p1")["size"] == 2)

    customers.get_by_text("Join with another entity").click()
    customers.get_by_label("Join with").fill("z3")
    hits = customers.locator(".joining [data-id]")
    expect(hits).to_have_text([re.compile("^Zebedee Crane")])
    hits.click()
    customers.get_by_role("button", name="Join them").click()
    expect(customers.locator(".members")).to_contain_text("Zebedee")
    assert desk.entity_of("p1")["id"] == desk.entity_of("z1")["id"]
    assert desk.rig.values("customers.decisions")[-1]["right"]["id"] == "z3"


def test_pairs_are_reviewed_from_the_keyboard(customers, desk):
    def press(key, answers):
        expect(customers.locator(".review")).to_have_attribute("aria-busy", "false")
        pair = customers.locator(".asked tr:first-child small").all_text_contents()
        customers.page.keyboard.press(key)
        expect(customers.locator(".answers li")).to_have_count(answers)
        return pair

    before = len(desk.rig.values("customers.decisions"))
    customers.get_by_role("button", name="Review").click()
    expect(customers.locator(".asked")).to_contain_text("Are these the same?")
    pairs = [press("y", 1), press("s", 1), press("N", 2), press("u", 3)]
    sent = desk.rig.values("customers.decisions")[before:]
    assert [(one["type"], [one["left"]["id"], one["right"]["id"]]) for one in sent] == [
        ("must-link", pairs[0]),
        ("cannot-link", pairs[2]),
        ("forget", pairs[2]),
    ]
    assert press("y", 4) == pairs[2]
    customers.locator(".answers li").last.get_by_role("button").click()
    for side in ("left", "right"):
        joined = desk.ask("customers/records/{source}/{id}".format_map(sent[0][side])).json
        expect(customers.locator(".members h3")).to_contain_text(joined["id"])


def test_review_drops_a_pair_whose_record_is_deleted(customers, desk):
    customers.get_by_role("button", name="Review").click()
    title = customers.locator(".asked tr:first-child th").nth(1)
    source, id = title.inner_text().split()
    desk.rig.send(source, [None], [id])
    expect(customers.locator(".asked")).not_to_contain_text(id)


def test_a_value_that_stands_in_for_a_field_is_marked(customers, desk):
    bert = person("Bertram Lindqvist", 18)
    desk.add({"b1": bert, "b2": {name: bert[name] for name in bert.keys() - {"email"}}}, 2)
    search(customers, "shop/b1")
    line = customers.locator(".entity .evidence tr", has_text=bert["email"])
    expect(line).to_contain_text("None. Compared withBertram Lindqvist")
    expect(customers.locator(".entity .evidence").get_by_text("None.")).to_have_count(1)


def test_review_lists_what_learning_has_moved(customers, desk):
    """What a few answers move cannot be foreseen, so a real event is given again as a later one."""
    learned = desk.ask("customers/learned?limit=1").json
    published = [e for e in desk.rig.values("customers.events") if e.get("reason") == "learning"]
    timeless = {name: value for name, value in learned[0].items() if name != "time"}
    assert "records" not in timeless and any(timeless.items() <= e.items() for e in published)

    later = [learned[0] | {"time": learned[0]["time"] + 10**9}]
    customers.page.route("**/learned?limit=50", lambda route: route.fulfill(json=later + learned))
    customers.get_by_role("button", name="Review").click()
    expect(customers.locator(".asked")).to_contain_text("Are these the same?")
    customers.get_by_role("button", name="Different").click()
    expect(customers.locator(".learned li")).to_have_count(1)
    expect(customers.locator(".learned li")).to_contain_text(learned[0]["entity"])

"""What the live page says of faults."""

import re
import signal

from playwright.sync_api import expect

from tests.workers.web.shop import TOKEN

CLOCK = r"\d\d:\d\d:\d\d, \d+ s ago"
SOURCES, MODELS = {"in": {"to": "m"}}, {"m": {"type": "clusters", "fields": ["x"]}}
# The page's every state is kept, so that one that passes quickly is seen too.
KEEP_TROUBLES = """() => {
  window.said = "";
  const watch = new MutationObserver(() => (said += troubles.textContent));
  watch.observe(troubles, {subtree: true, childList: true, characterData: true});
}"""


def line_of(page, source):
    return page.locator("#sources details", has=page.get_by_text(source, exact=True))


def test_a_dead_letter_names_its_message_and_record(visit, desk):
    lines = [{"sku": sku, "site": "a", "x": x, "y": 0} for sku, x in (("a1", 1), ("b2", "?"))]
    desk.rig.send("orders", [{"lines": lines}], ["order-17"])
    line, topic = line_of(visit(desk.url), "orders"), desk.rig.topic("orders")
    line.locator("summary").click()
    for words in (
        f"Record 2 of the message, id b2, key order-17, topic {topic}, partition 0, offset 0",
        f"-t {topic} -p 0 -o 0",
        f"{desk.rig.name}.dead-letters",
        "shoal redrive",
    ):
        expect(line).to_contain_text(words)
    expect(line).not_to_contain_text("cannot be redriven")
    desk.rig.send("orders", [b"x" * 3_000_000], ["order-18"])
    expect(line.locator("li", has_text="order-18")).to_contain_text("cannot be redriven")


def test_a_paused_source_has_its_reason_and_cure_on_its_row(visit, desk):
    desk.rig.send("framed", [b"\0\0\0\0\1\2a"])
    page = visit(desk.url)
    for source, words in (
        ("framed", "cannot be reached.*check the url"),
        ("misspelt", f"no topic {desk.rig.topic('misspelt')}.*spelling"),
    ):
        expect(line_of(page, source).locator("summary")).to_contain_text(re.compile(words))
    expect(page.locator("#troubles")).not_to_contain_text("worker")


def test_a_refused_token_is_named(visit, shop):
    page = visit(shop.workers[0].url)
    expect(page.locator("#health")).to_have_text("Needs attention")
    page.context.set_extra_http_headers({"Authorization": "Bearer wrong"})
    expect(page.locator("#troubles")).to_contain_text("refuses this token")


def test_workers_that_leave_are_lost_or_die(visit, rig):
    def start(token):
        rig.pipeline(SOURCES, MODELS, http_token=token)
        return rig.start()

    rig.create("in", 4)
    first, second = start(TOKEN), start(TOKEN)
    page = visit(rig.wait(lambda: first.url))
    health, troubles, totals = map(page.locator, ("#health", "#troubles", "#totals"))
    expect(totals).to_contain_text("2 of 2", timeout=120_000)
    page.evaluate(KEEP_TROUBLES)
    assert second.end() == 0
    expect(totals).to_contain_text("1 of 1")
    expect(health).to_have_text("Running")
    assert second.url not in page.evaluate("said").replace(f"{second.url} leaves", "")

    third = start("another")
    expect(troubles).to_contain_text("has another http_token", timeout=120_000)
    rig.wait(lambda: third.ready)
    third.end(signal.SIGKILL)
    expect(troubles).to_have_text(re.compile(f"^The worker at {third.url} was lost at {CLOCK}"))
    expect(health).to_have_text("Needs attention")
    assert "Kafka" not in page.evaluate("said")

    first.end(signal.SIGKILL)
    expect(troubles).to_contain_text(re.compile(f"does not answer. These figures are from {CLOCK}"))
    for figures in (totals, page.locator("#sources"), page.locator(".clusters")):
        expect(figures).to_have_css("opacity", "0.45")

"""Reading and working the live page."""

from playwright.sync_api import expect

DESKTOP, PHONE = {"width": 1440, "height": 2400}, {"width": 390, "height": 2400}
expect.set_options(timeout=30_000)


def card(page, name):
    found = page.get_by_role("region", name=name, exact=True)
    found.evaluate("card => card.scrollIntoView()")  # one that is far off the screen rests
    return found


def enter(box, text):
    box.fill(text)
    box.press("Enter")


def boxes(region, selector=".cells"):
    measure = "all => all.map(one => one.getBoundingClientRect().toJSON())"
    return region.locator(selector).evaluate_all(measure)

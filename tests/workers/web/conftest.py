from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.rig import Rig
from tests.tools import program
from tests.workers.web.browsing import DESKTOP
from tests.workers.web.desk import Desk
from tests.workers.web.shop import TOKEN, Shop

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="package")
def shop(broker, tmp_path_factory):
    with Rig(broker, tmp_path_factory.mktemp("shop")) as rig:
        yield Shop(rig)


@pytest.fixture(scope="package")
def desk(broker, tmp_path_factory):
    with Rig(broker, tmp_path_factory.mktemp("desk")) as rig:
        yield Desk(rig)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a page. Fails its test on a script error, a breach of the page's policy, or an outside
    request."""
    faults = []

    def opened(url, viewport=DESKTOP):
        credentials, origin = {"username": "", "password": TOKEN}, url.partition("#")[0]
        context = browser.new_context(http_credentials=credentials, viewport=viewport)
        page = stack.enter_context(context).new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
        page.goto(url)
        return page

    with ExitStack() as stack:
        yield opened
    assert not faults

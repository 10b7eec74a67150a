"""Headless Chromium. As a script it takes the manual's screenshot: `python -m tests.server.browser URL FILE`."""

import sys
from contextlib import contextmanager

from tests.server.harness import PATIENCE, missing, program


@contextmanager
def chromium():
    path = program("chromium", "CHROMIUM")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


def settle(page):
    """Wait for the request that the page has just sent."""
    page.wait_for_selector('#outcome[aria-busy="false"]', timeout=1000 * PATIENCE)


if __name__ == "__main__":
    url, file = sys.argv[1:]
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 700}, device_scale_factor=1.5)
        page.goto(url)
        page.get_by_role("button", name="Jailbreak").click()
        settle(page)
        page.screenshot(path=file, full_page=True)

"""Chromium, for tests marked `browser`."""

import os
from pathlib import Path

import pytest
from django.conf import settings

from fetching.rendering import program
from tests.support.pages import signed_in

DESKTOP = {"width": 1360, "height": 900}
PHONE = {"width": 390, "height": 844}
# To preload an imported stylesheet, axe would inline it, which the pages' policy forbids.
AXE_OPTIONS = {"resultTypes": ["violations"], "preload": {"assets": ["media"]}}
# The whole result is large, and slow to hand over.
FIND_VIOLATIONS = "async options => (await axe.run(options)).violations"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1,"
    " EXCLUDE localhost, EXCLUDE *.localhost",
]


class Tab:
    """A browser of one's own on a service. `page` is Playwright's."""

    def __init__(self, chromium, url, account=None, role=None):
        self.context = chromium.new_context(base_url=url, viewport=DESKTOP)
        if account:
            name = settings.SESSION_COOKIE_NAME
            session = signed_in(account, role).cookies[name].value
            self.context.add_cookies([{"name": name, "value": session, "url": url}])
        self.errors = []
        self.page = self.context.new_page()
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", lambda dialog: dialog.accept())

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def fill(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)

    def sees(self, text):
        self.page.get_by_text(text).locator("visible=true").first.wait_for()

    def inspect(self, name):
        """No serious axe finding and no sideways scroll: on a dark phone, and a light desktop.

        With SCREENSHOTS set to a folder, a picture of each goes there.
        """
        from axe_playwright_python.sync_playwright import Axe

        self.page.wait_for_load_state()
        self.page.evaluate(Axe().axe_script)
        for device, size, scheme in (("phone", PHONE, "dark"), ("desktop", DESKTOP, "light")):
            self.page.set_viewport_size(size)
            self.page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("SCREENSHOTS"):
                self.page.screenshot(path=Path(folder, f"{name}-{device}.png"), full_page=True)
            findings = [
                (finding["id"], [node["html"] for node in finding["nodes"][:3]])
                for finding in self.page.evaluate(FIND_VIOLATIONS, AXE_OPTIONS)
                if finding["impact"] in ("serious", "critical")
            ]
            assert not findings, f"{name} on a {device}: {findings}"
            width = self.page.evaluate("document.documentElement.scrollWidth")
            assert width <= size["width"], f"{name} is {width} pixels wide on a {device}"


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    path = program.find()
    assert path, f"Browser tests need Chromium: {program.INSTALL_COMMAND}"
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop on this thread, which Django takes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def browse(chromium, serve):
    """`browse(service, account)` opens a tab, signed in. A console error fails the test."""
    tabs = []

    def open_tab(service, account=None, role=None):
        tabs.append(Tab(chromium, service.url, account, role))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.context.close()
    errors = [error for tab in tabs for error in tab.errors]
    assert not errors, errors

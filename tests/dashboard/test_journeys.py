"""Whole errands in Chromium, against a real `serve`."""

import re
import subprocess

import pytest

from tests.dashboard.routes.customers import LOGO
from tests.support.accounts import AccountFactory
from tests.support.browser import PHONE
from tests.support.dispatch import drain

pytestmark = pytest.mark.browser


def paste_and_submit(tab, *urls):
    tab.follow("Submit URLs")
    tab.fill("URLs", "\n".join(urls))
    tab.press("Check and see the cost")
    tab.sees("Ready to submit")


def test_from_the_first_start_to_the_first_finished_batch(serve, browse):
    service = serve()
    tab = browse(service)
    tab.page.goto("/")
    tab.inspect("front")
    tab.fill("Name", "admin")
    tab.fill("Password", re.search(r"Password: +(\S+)", service.output)[1])
    tab.press("Sign in")
    tab.inspect("overview-admin")
    tab.press("Open the sandbox")
    tab.sees("Sandbox account.")

    paste_and_submit(tab, "https://example.com/a", "https://example.com/fail", "example.com/b")
    tab.inspect("submit-preview")
    tab.page.get_by_role("button", name="Submit 2 URLs").dblclick()

    tab.sees("The sandbox fails every URL")
    tab.sees("Partial")
    tab.inspect("batch-finished")
    tab.page.reload()
    tab.page.go_back()
    tab.press("Submit 2 URLs")
    tab.sees("charged only once")
    tab.sees("999 credits")


def test_a_batchs_progress_moves_without_a_reload(serve, browse):
    tab = browse(serve("--only", "web"), AccountFactory(sandbox=True))
    tab.page.goto("/overview")
    tab.follow("Submit URLs")
    tab.fill("URLs", f"https://example.com/{'/' * 900_000}")  # Three times that, once encoded.
    tab.press("Check and see the cost")
    assert "import that" in tab.page.evaluate("document.activeElement.validationMessage")
    paste_and_submit(tab, "https://example.com/a")
    tab.press("Submit 1 URL")
    tab.sees("0 of 1 finished")

    drain()

    tab.sees("Completed")
    assert tab.page.locator("[data-live]").count() == 0
    tab.page.set_viewport_size(PHONE)
    tab.page.get_by_role("button", name="Menu").press("Enter")
    tab.follow("Transactions")
    tab.sees("Charge for batch")


def test_access_is_requested_and_approved_and_a_regenerated_key_replaces_the_old(serve, browse):
    admin, customer = AccountFactory(role="admin"), AccountFactory(api_access=False)
    service = serve("--only", "web")
    tab, operator = browse(service, customer), browse(service, admin)
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])

    def copy_curl():
        tab.page.locator("#curl").get_by_role("button").click()
        tab.sees("Copied")
        return tab.page.evaluate("navigator.clipboard.readText()")

    def run(line):
        return subprocess.run(line, shell=True, capture_output=True, text=True, check=True).stdout

    tab.page.goto("/api-access")
    tab.press("Request access")
    tab.sees("Your request is waiting")
    operator.page.goto("/admin/")
    with operator.page.expect_navigation():
        operator.press("Approve")
    tab.page.reload()
    tab.press("Create a key")
    tab.sees("Copy your key now")
    tab.inspect("key-created")
    old = copy_curl()
    assert '"balance":1000.0' in run(old)

    with tab.page.expect_navigation():
        tab.press("Regenerate")

    assert '"balance":1000.0' in run(copy_curl())
    assert "UNAUTHENTICATED" in run(old)


def test_a_reseller_onboards_a_customer_who_then_submits(serve, browse):
    reseller = AccountFactory(role="reseller", sandbox=True)
    service = serve()
    agency, client = browse(service, reseller), browse(service)
    agency.page.goto("/customers/branding")
    agency.fill("Name", "Northlight SEO")
    logo = {"name": "logo.svg", "mimeType": "image/svg+xml", "buffer": LOGO}
    agency.page.get_by_label("Logo", exact=True).set_input_files(logo)
    agency.press("Save")
    agency.follow("Accounts")
    agency.follow("Add a customer")
    agency.fill("Name", "Oak & Ash")
    agency.fill("Opening allowance", "50")
    agency.press("Add the customer")
    agency.press("Invite")
    link = agency.page.locator("#link code").inner_text()
    agency.inspect("invited")

    client.page.goto(link)
    client.sees("Northlight SEO")
    client.fill("New password", "battery staple")
    client.fill("Repeat it", "battery staple")
    client.press("Save and sign in")
    client.sees("Welcome, Oak & Ash")
    client.inspect("overview-new")
    paste_and_submit(client, "https://example.com/a", "https://example.com/b")
    client.press("Submit 2 URLs")
    client.sees("Completed")

    agency.follow("Done")
    agency.sees("Completed")
    agency.sees("998 credits")
    agency.press("Work as this customer")
    agency.sees("You are working as Oak & Ash")
    agency.inspect("overview-switched")

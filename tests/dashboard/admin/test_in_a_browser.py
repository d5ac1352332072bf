import pytest

from accounts.lifecycle import request_api_access
from submissions.models import Status, Submission
from tests.imports.support import numbered
from tests.support.accounts import AccountFactory

pytestmark = pytest.mark.browser


def test_the_operator_approves_funds_and_cancels(operator, api, serve, browse):
    newcomer = AccountFactory(name="newcomer", email="new@example.com", api_access=False, credits=0)
    request_api_access(newcomer)
    api.submit(numbered(3).split())
    tab = browse(serve("--only", "web"), operator)

    tab.page.goto("/admin/")
    tab.inspect("admin-home")
    tab.press("Approve")
    tab.sees("Granted API access to newcomer.")
    tab.page.goto(f"/admin/accounts/account/{newcomer.pk}/change/")
    tab.inspect("admin-account")
    tab.follow("Adjust credits")
    tab.fill("Amount:", "250")
    tab.fill("Note:", "Invoice 17")
    tab.inspect("admin-credits")
    tab.press("Adjust credits")
    tab.sees("Added 250.00 credits: Invoice 17")

    tab.page.goto("/admin/")
    tab.page.get_by_role("searchbox").fill("acme")
    tab.press("Find URLs")
    tab.page.locator(".action-select").first.check()
    tab.page.locator("select[name=action]").select_option("cancel")
    tab.inspect("admin-rows")
    tab.press("Go")
    tab.press("Cancel and refund")
    tab.sees("Cancelled and refunded 1 of 1 URLs.")
    assert Submission.objects.filter(status=Status.CANCELLED).count() == 1
    tab.page.goto("/admin/core/option/")
    tab.inspect("admin-options")
    tab.page.goto("/admin/accounts/ledgerentry/")
    tab.inspect("admin-ledger")

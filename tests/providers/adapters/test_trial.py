"""`crawlme try_provider`, against the stand-in of each kind."""

import io
import re

import pytest
from django.core.management import CommandError, call_command

from accounts.models import Account, LedgerEntry
from core import options
from providers.connections import checks, credentials
from providers.connections.setup import add_provider
from providers.models import Provider
from providers.registry import kinds
from tests.providers.adapters.cases import KEYED, KINDS, PAID, SITE
from tests.support.accounts import AccountFactory
from tests.support.service import crawlme
from tests.support.stand_in import Answer

pytestmark = pytest.mark.once
COSTS = {
    "speedyindex": "100 tokens",
    "rapidurlindexer": "1 credit",
    "crawlme": "the provider's price for one URL",
}


@pytest.fixture
def url(case, kind):
    AccountFactory(role="admin")
    if kind == "indexnow":
        Account.objects.update(indexnow_key=case.fields["indexnow_key"])
    options.set_option("poll_seconds", 0)
    add_provider(kind, case.provider.config, marked_pages=f"{SITE}jobs/", is_active=False)
    case.provider.calls.clear()
    return f"{case.prefix}jobs/1"


def tried(*arguments):
    """What it printed, and its exit status."""
    output = io.StringIO()
    try:
        call_command("try_provider", *arguments, stdout=output)
    except CommandError as error:
        return f"{output.getvalue()}{error}", error.returncode
    return output.getvalue(), 0


def test_every_kind_is_tried_here():
    assert sorted(KINDS) == kinds()


@pytest.mark.parametrize("kind", KINDS)
def test_it_shows_the_cost_then_sends_once_and_prints_every_exchange(case, kind, url, monkeypatch):
    entries = LedgerEntry.objects.count()
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    output, status = tried(kind, url)
    assert f"It costs {COSTS.get(kind, 'nothing')} there" in output
    assert (status, case.provider.taken) == (1, [])

    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    output, status = tried(kind, url)

    assert (status, case.provider.taken) == (0, [url]), output
    assert "DONE: " in output
    for call in filter(case.provider.is_submission, case.provider.calls):
        assert f"> POST {case.provider.url}{call.path}" in output
    assert output.count("\n< HTTP ") == len(re.findall("\n> [A-Z]+ http://", output))
    assert "[secret]" in output
    for secret in (*case.provider.secrets, case.fields.get("indexnow_key", "PRIVATE KEY")):
        assert secret not in output
    assert LedgerEntry.objects.count() == entries


@pytest.mark.parametrize("kind", KEYED)
def test_a_refusal_that_quotes_the_request_shows_no_secret(case, kind, url):
    def quote(call):
        body = f'\x1b[2J {call.handler.path} {call.headers} {{"id_token": "unheard-of"}}'
        return Answer(401, body, {"Set-Cookie": "session=unheard-of"})

    case.provider.faults.extend([quote, quote])
    output, status = tried(kind, url, "--yes")

    assert (status, case.provider.taken) == (1, [])
    assert "< HTTP 401" in output
    assert "The URL was not taken" in output
    for unwanted in (*case.provider.secrets, "\x1b", "unheard-of"):
        assert unwanted not in output


@pytest.mark.parametrize("kind", PAID)
def test_a_lost_reply_is_followed_up_and_billed_once(case, kind, url):
    case.provider.lose_next_reply()
    output, status = tried(kind, url, "--yes")

    assert (status, case.provider.taken) == (0, [url]), output
    assert "< No reply: " in output


@pytest.mark.parametrize("kind", ["speedyindex"])
def test_the_real_command_warns_of_a_second_bill_when_it_stops_waiting(case, kind, url):
    done = crawlme("try_provider", "SpeedyIndex", url, "--yes", "--wait", 0, check=False)

    assert (done.returncode, case.provider.taken) == (3, [url]), done.stderr
    assert "ACCEPTED: " in done.stdout
    assert "Another try may be billed too." in done.stderr


@pytest.mark.parametrize("kind", ["google"])
def test_it_keeps_to_the_providers_rules_and_quota(case, kind, url):
    Provider.objects.update(daily_quota=1)
    assert "not marked as one" in tried(kind, f"{SITE}shoes", "--yes")[0]
    assert "covers no site" in tried(kind, "https://other.example.com/jobs/1", "--yes")[0]
    assert "not a URL" in tried(kind, "shoes", "--yes")[0]
    assert "No provider is called 'bing'" in tried("bing", url, "--yes")[0]

    assert tried(kind, url, "--yes")[1] == 0
    assert "quota for today is spent" in tried(kind, url, "--yes")[0]
    assert (case.provider.taken, checks.daily_usage(Provider.objects.get()).used) == ([url], 1)


@pytest.mark.parametrize("kind", ["bing"])
def test_a_customers_credential_is_tried_for_that_account_alone(case, kind, url):
    theirs = str(add_provider(kind, {"endpoint": case.provider.url}).pk)
    credentials.connect(customer := AccountFactory(), kind, case.provider.api_key)

    assert "Several providers are called 'bing'" in tried(kind, url, "--yes")[0]
    assert "does not serve the account" in tried(theirs, url, "--yes")[0]
    assert tried(theirs, url, "--yes", "--account", customer.name)[1] == 0
    assert case.provider.taken == [url]


@pytest.mark.parametrize("kind", ["indexnow"])
def test_a_missing_key_file_is_shown_with_what_to_publish(case, kind, url):
    other = AccountFactory()
    output, status = tried(kind, url, "--yes", "--account", other.name)

    assert (status, case.provider.calls) == (1, [])
    assert f"> GET {case.prefix}[secret].txt" in output
    assert f"that holds only {other.indexnow_key}" in output

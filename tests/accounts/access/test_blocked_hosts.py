import pytest
from django.core.management import CommandError, call_command

from accounts.access import blocked_hosts
from accounts.models import BlockedHost
from core.jobs.runner import KINDS
from submissions.models import Status, Submission
from tests.support.accounts import AccountFactory, Api, details_of, error_of
from tests.support.dispatch import drain
from tests.support.pages import signed_in, text_of
from tests.support.sitemaps.site import Site
from tests.support.stand_in import Answer

BAD = "bad.example.com"


@pytest.fixture
def api(audited):
    return Api(AccountFactory(sandbox=True))


@pytest.fixture
def site():
    with Site() as stand_in:
        yield stand_in


def run_jobs():
    for kind in KINDS.values():
        kind.run_due()


def asked_of(site, host):
    return [call.path for call in site.calls if call.headers["Host"].startswith(host)]


def test_its_urls_are_invalid_in_any_spelling_and_cost_nothing(api):
    call_command("block_hosts", "https://WWW.Bad.example.com/", "bücher.example")
    refused = [f"https://{BAD}/", f"HTTP://a.b.{BAD.upper()}.:8080/", "https://Bücher.example/"]
    allowed = [f"https://not{BAD}/", f"https://example.com/{BAD}"]

    rehearsal = api.submit(refused + allowed, dry_run=True).json()["data"]
    nothing = api.submit(refused)
    assert api.submit(refused + allowed).status_code == 201

    assert rehearsal["entries"][0]["reason"] == f"This service has blocked {BAD}."
    assert (rehearsal["invalid_count"], rehearsal["credit_cost"]) == (3, 2)
    assert details_of(nothing)["invalid"] == refused
    assert sorted(Submission.objects.values_list("url", flat=True)) == sorted(allowed)
    assert api.balance == 998


def test_nothing_starts_on_it(api, site):
    blocked_hosts.block([BAD])
    body = {"url": site.at("/", f"www.{BAD}")}

    for path in ("imports/sitemap", "watches", "sites"):
        assert error_of(api.post(path, body)) == (403, "HOST_BLOCKED")
    for path in ("/v1/crawls", "/v1/scrape"):
        answer = api.post(path, body).json()
        assert (answer["status"], answer["code"]) == (403, "forbidden")
        assert "has blocked" in answer["detail"]
    assert (api.balance, site.calls) == (1000, [])


def test_imports_and_watches_leave_it_out(api, site):
    blocked_hosts.block([BAD])
    site.has_pages = True
    listed = [site.at("/good"), site.at("/spam", BAD)]
    upload = api.post("imports?filename=a.txt", "\n".join(listed), "text/plain").json()["data"]
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in listed)
    site["/sitemap.xml"] = f"<urlset>{entries}</urlset>"
    run_jobs()
    api.post("watches", {"url": site.at("/sitemap.xml"), "submit_existing": True})
    run_jobs()

    shown = api.data(f"imports/{upload['id']}")
    assert (shown["accepted"], shown["invalid"], shown["credit_cost"]) == (1, 1, 1)
    assert [row.url for row in Submission.objects.all()] == listed[:1]
    assert asked_of(site, BAD) == []


def test_no_redirect_leads_to_it(api, site):
    blocked_hosts.block([BAD])
    site["/"] = Answer(302, headers={"Location": site.at("/spam", BAD)})

    answer = api.post("/v1/scrape", {"url": site.at("/")})

    assert "has blocked its host" in answer.text
    assert (api.balance, asked_of(site, BAD)) == (1000, [])


def test_what_began_before_the_block_is_refunded(api, site):
    upload = api.post("imports?filename=a.txt", site.at("/c", BAD), "text/plain").json()["data"]
    run_jobs()
    api.post(f"imports/{upload['id']}/confirm", {})
    api.submit([site.at("/a", BAD), site.at("/b", BAD)], spread_days=2)
    api.post("/v1/crawls", {"url": site.at("/", BAD)})
    api.post("watches", {"url": site.at("/sitemap.xml", BAD)})
    api.post("sites", {"url": site.origin(BAD)})
    site.calls.clear()
    assert api.balance < 997

    blocked_hosts.block([BAD])
    run_jobs()
    drain()

    ends = {(row.status, row.reason) for row in Submission.objects.all()}
    assert ends == {(Status.FAILED, f"This service has blocked {BAD}.")}
    assert (api.balance, site.calls) == (1000, [])


def test_the_admin_blocks_and_unblocks(api):
    admin, listing = signed_in(AccountFactory(role="admin")), "/admin/accounts/blockedhost/"

    refused = admin.post(f"{listing}add/", {"hosts": f"{BAD}\nexample.org/spam"})
    assert "without a path" in text_of(refused)
    assert not BlockedHost.objects.exists()
    admin.post(f"{listing}add/", {"hosts": f"{BAD}\nexample.org", "note": "Phishing"})
    assert api.submit([f"https://{BAD}/"]).status_code == 422

    admin.post(f"{listing}{BlockedHost.objects.get(host=BAD).pk}/delete/", {"post": "yes"})
    assert api.submit([f"https://{BAD}/"]).status_code == 201
    with pytest.raises(CommandError, match="is not on the list"):
        call_command("block_hosts", BAD, "--remove")

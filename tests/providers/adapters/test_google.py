import json
from dataclasses import replace
from datetime import timedelta

import httplib2
import pytest
import time_machine
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.utils import timezone
from google.oauth2.credentials import Credentials
from google_auth_httplib2 import AuthorizedHttp
from googleapiclient.discovery import build_from_document

from providers.adapter import Action, CoveredSite, Finding, Scope, Verdict
from providers.adapters.google import Google
from tests.providers.adapters.cases import SITE
from tests.providers.adapters.helpers import adapter_for, verdicts
from tests.support.providers.google import discovery, error, key_pair, multipart
from tests.support.stand_in import Answer, StandIn

pytestmark = pytest.mark.once
RECEIVED = Answer(200, {"urlNotificationMetadata": {}})


@pytest.fixture
def kind():
    return "google"


def token_calls(case):
    return sum(call.path == "/token" for call in case.provider.calls)


def test_the_hosts_are_those_of_the_discovery_documents():
    adapter = Google({})
    assert f"{adapter.endpoint}/" == discovery("indexing.v3")["rootUrl"]
    assert f"{adapter.console_url}/" == discovery("searchconsole.v1")["rootUrl"]
    assert adapter.token_url == "https://oauth2.googleapis.com/token"


def test_the_stand_in_speaks_batches_as_googles_own_client_does(case):
    case.provider.tokens["token"] = {"https://www.googleapis.com/auth/indexing"}
    document = discovery("indexing.v3") | {"rootUrl": f"{case.provider.url}/"}
    replies = []
    client = AuthorizedHttp(Credentials("token"), httplib2.Http(proxy_info=None))
    with build_from_document(document, http=client) as service:
        batch = service.new_batch_http_request(lambda _, reply, fault: replies.append(reply))
        batch.add(service.urlNotifications().publish(body={"url": SITE, "type": "URL_UPDATED"}))
        batch.execute()
    assert replies == [{"urlNotificationMetadata": {"url": SITE}}]


def test_a_removal_is_sent_as_one(case):
    handover = case.handover(1, action=Action.DELETE)
    assert case.verdicts(handover) == [Verdict.DONE]
    assert case.provider.notices == [(handover.urls[0], "URL_DELETED")]


def test_each_url_gets_its_own_parts_answer_and_one_without_is_not_done(case):
    parts = [(2, RECEIVED), (0, error(400, "Bad")), (9, RECEIVED), ("other", RECEIVED)]
    case.provider.answer_next(multipart(parts))
    assert case.verdicts(case.handover(3)) == [Verdict.REJECTED, Verdict.RETRY, Verdict.DONE]


def test_a_token_is_kept_until_shortly_before_it_expires(case):
    for _ in range(3):
        case.adapter.send(case.handover())
    assert token_calls(case) == 1
    with time_machine.travel(timezone.now() + timedelta(minutes=58)):
        assert set(case.verdicts(case.handover())) == {Verdict.DONE}
    assert token_calls(case) == 2


def test_a_kept_token_is_not_given_to_another_key_with_the_same_address(case):
    assert case.adapter.check().works
    forged = case.provider.key_file(private_key=key_pair(1)[0])
    assert not adapter_for(case.provider, service_account=forged).check().works


@pytest.mark.parametrize("refusal", [error(401, "No"), multipart([(0, error(401, "No"))])])
def test_a_refused_token_is_renewed_once(case, refusal):
    case.provider.answer_next(refusal)
    assert (case.verdicts(case.handover(1)), token_calls(case)) == ([Verdict.DONE], 2)
    case.provider.answer_next(refusal, refusal)
    assert case.verdicts(case.handover(1)) == [Verdict.CREDENTIAL_BROKEN]


def test_only_the_refused_parts_are_sent_again(case):
    handover = case.handover(2)
    case.provider.answer_next(multipart([(0, RECEIVED), (1, error(401, "No"))]))
    assert verdicts(case.adapter.send(handover), handover.urls) == [Verdict.DONE] * 2
    assert case.provider.taken == handover.urls[1:]


def test_a_key_file_cannot_say_where_we_call(case, started):
    elsewhere = started(StandIn())
    addresses = dict.fromkeys(("token_uri", "endpoint", "universe_domain"), elsewhere.url)
    adapter = adapter_for(case.provider, service_account=case.provider.key_file(**addresses))
    assert (adapter.check().works, elsewhere.calls) == (True, [])


def test_a_key_file_may_be_an_object_or_text_as_an_editor_saved_it(case):
    file = json.loads(case.provider.key_file())
    for given in (file, "\ufeff" + json.dumps(file, indent=2).replace("\n", "\r\n") + "\r\n"):
        assert adapter_for(case.provider, service_account=given).check().works


def test_an_unusable_key_file_is_named_for_its_fault(case):
    key_file = case.provider.key_file
    other_kind = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    for file, fault in [
        (key_file()[:900], "not JSON"),
        ("[" * 30_000, "not JSON"),
        (" " * 40_000, "characters long"),
        ("[]", "not a service account's"),
        (key_file(type="authorized_user"), "not a service account's"),
        ('{"installed": {}}', "no client_email"),
        (key_file(client_email="a@\ud800"), "no client_email"),
        (key_file(private_key=7), "no private_key"),
        (key_file(private_key=key_pair()[0][:500]), "damaged private_key"),
        (key_file(private_key=other_kind.decode()), "damaged private_key"),
    ]:
        adapter = adapter_for(case.provider, service_account=file)
        check = adapter.check()
        assert (check.works, check.conclusive, fault in check.message) == (False, True, True)
        assert adapter.send(case.handover()).default.verdict is Verdict.CREDENTIAL_BROKEN
    assert case.provider.calls == []


def test_sites_are_listed_with_what_the_account_may_do(case):
    case.provider.sites = {
        "sc-domain:bücher.example": "SITE_OWNER",
        "https://blog.example/de/": "SITE_FULL_USER",
        "https://other.example/": "SITE_UNVERIFIED_USER",
        "android-app://example/": "SITE_OWNER",
    }
    assert case.adapter.check().sites == [
        CoveredSite("sc-domain:bücher.example", "xn--bcher-kva.example"),
        CoveredSite("https://blog.example/de/", "https://blog.example/de/", can_submit=False),
    ]
    entry = {"siteUrl": SITE, "permissionLevel": "siteOwner"}
    case.provider.answer = lambda call: Answer(200, {"siteEntry": [entry]})
    assert case.adapter.check().sites == [CoveredSite(SITE, SITE)]


def test_the_check_says_what_is_left_to_set_up(case):
    case.provider.disabled = {"indexing"}
    check = case.adapter.check()
    assert ("Indexing API" in check.message, check.sites[0].can_submit) == (True, False)
    case.provider.sites.clear()
    assert case.provider.email in case.adapter.check().message
    case.provider.disabled = {"searchconsole"}
    assert "Enable the Google Search Console API" in case.adapter.check().message


def test_the_quota_is_the_projects_whatever_the_file_claims(case):
    adapter = adapter_for(case.provider, service_account=case.provider.key_file(project_id="new"))
    assert adapter.check().quota_holder == case.provider.project


def test_inspection_gives_the_engines_verdict_and_reason(case):
    handover = case.handover(5)
    handover.urls.append("https://other.example/")
    results = [
        {"verdict": "PASS", "coverageState": "Submitted and indexed"},
        {"verdict": "NEUTRAL", "coverageState": "Crawled - currently not indexed"},
        {"verdict": "FAIL"},
        {"verdict": "VERDICT_UNSPECIFIED"},
        {},
    ]
    case.provider.index = dict(zip(handover.urls, results, strict=False))
    report = case.adapter.inspect(handover)
    findings = [report.findings[url] for url in handover.urls]
    assert report.outcome.verdict is Verdict.DONE
    assert [finding.indexed for finding in findings] == [True, False, False, None, None, None]
    assert findings[1] == Finding(False, "Crawled - currently not indexed", "crawled")


def test_an_inspection_cap_that_outlasts_a_minute_is_the_days(case):
    case.provider.inspections = 2
    handover = case.handover(3)
    report = case.adapter.inspect(handover)
    assert list(report.findings) == handover.urls[:2]
    assert (report.outcome.verdict, report.outcome.scope) == (Verdict.RETRY, Scope.HOST)
    with time_machine.travel(report.outcome.until + timedelta(seconds=1)):
        assert case.adapter.inspect(handover).outcome.verdict is Verdict.QUOTA_SPENT


def test_a_failed_inspection_finds_nothing(case):
    case.adapter.check()
    case.provider.answer = lambda call: Answer(200, "<html>Sorry</html>")
    for handover in (case.handover(), replace(case.handover(), deadline=0)):
        report = case.adapter.inspect(handover)
        assert (report.outcome.verdict, report.findings) == (Verdict.RETRY, {})

import threading
import uuid
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from providers.adapter import Scope, Verdict
from sites.key_file import KeyFileState, check_key_file
from tests.providers.adapters.cases import Case
from tests.providers.adapters.helpers import adapter_for, handover, verdicts
from tests.support.providers.indexnow import CustomerSite, IndexNowEngine
from tests.support.stand_in import Answer, StandIn

pytestmark = pytest.mark.once


@pytest.fixture
def key():
    return uuid.uuid4().hex


@pytest.fixture
def engine(started):
    return started(IndexNowEngine())


@pytest.fixture
def site(started, key):
    return started(CustomerSite(key))


@pytest.fixture
def send(engine, site, key):
    return lambda: adapter_for(engine).send(handover(site.urls(2), indexnow_key=key)).default


def test_a_match_is_remembered_for_a_while(send, engine, site):
    assert [send().verdict, send().verdict] == [Verdict.DONE] * 2
    assert (engine.taken, len(site.calls)) == (site.urls(2) * 2, 1)
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        send()
    assert len(site.calls) == 2


def test_a_match_speaks_only_for_its_own_key_and_origin(send, engine, site, key, started):
    send()
    for urls, other_key in [(site.urls(1), "k" * 32), (started(CustomerSite()).urls(1), key)]:
        report = adapter_for(engine).send(handover(urls, indexnow_key=other_key))
        assert report.default.verdict is Verdict.REJECTED


@pytest.mark.parametrize(
    "page", [Answer(404), Answer(410), Answer(200, "<html>Home</html>"), Answer(200, "x" * 2**19)]
)
def test_a_missing_or_wrong_file_says_what_to_publish_and_is_not_remembered(
    send, engine, site, key, page
):
    site.pages[f"/{key}.txt"] = page
    outcome = send()
    assert (outcome.verdict, engine.calls) == (Verdict.REJECTED, [])
    assert f"{site.origin()}/{key}.txt" in outcome.reason
    site.publish(key)
    assert send().verdict is Verdict.DONE


@pytest.mark.parametrize("spelling", ["{}\n", "{}\r\n\r\n", "\ufeff{}", " {} "])
def test_the_file_may_be_as_an_editor_saved_it(site, key, spelling):
    site.pages[f"/{key}.txt"] = Answer(200, spelling.format(key))
    assert check_key_file(site.origin(), key).published


@pytest.mark.parametrize("page", [Answer(500), Answer(503), None])
def test_a_site_that_is_down_is_retried(send, engine, site, key, page):
    site.pages[f"/{key}.txt"] = page
    outcome = send()
    assert (outcome.verdict, outcome.scope, engine.calls) == (Verdict.RETRY, Scope.HOST, [])


def test_a_site_that_hangs_is_given_up_on(started, key):
    release = threading.Event()
    site = started(StandIn(lambda call: release.wait(30) and None))
    assert check_key_file(site.origin(), key, seconds=0.1).state is KeyFileState.SITE_DOWN
    release.set()


@pytest.mark.parametrize(
    "page", [Answer(403), Answer(429), Answer(503, headers={"cf-mitigated": "challenge"})]
)
def test_behind_a_firewall_only_the_engines_200_counts(send, engine, site, key, page):
    site.pages[f"/{key}.txt"] = page
    engine.status = 202
    case = Case(engine, f"{site.origin()}/", {"indexnow_key": key})
    assert {o.verdict for o in case.follow(case.handover(), calls=9)} == {Verdict.REJECTED}
    engine.status = 200
    assert send().verdict is Verdict.DONE


def test_a_redirect_is_followed_but_another_host_proves_nothing(site, key):
    site.publish(key, "/moved.txt")
    for host, state in [("shop", KeyFileState.PUBLISHED), ("www", KeyFileState.UNCONFIRMED)]:
        target = f"{site.origin(f'{host}.example.com')}/moved.txt"
        site.pages[f"/{key}.txt"] = Answer(301, headers={"Location": target})
        assert check_key_file(site.origin(), key).state is state


def test_a_private_address_is_never_fetched(engine, site, key, started):
    inward = started(StandIn(lambda call: Answer(302, headers={"Location": site.url + call.path})))
    for origin in (site.url, inward.origin()):
        report = adapter_for(engine).send(handover([f"{origin}/a"], indexnow_key=key))
        assert report.default.verdict is Verdict.REJECTED
    assert site.calls == engine.calls == []


def test_a_key_location_covers_only_its_folder(engine, site, key):
    site.pages.clear()
    site.publish(key, "/shop/key.txt")
    location = f"{site.origin()}/shop/key.txt"
    urls = [f"{site.origin()}{path}" for path in ("/shop/a", "/shopping", "/b?/shop/")]
    report = adapter_for(engine).send(handover(urls, indexnow_key=key, key_location=location))
    assert verdicts(report, urls) == [Verdict.DONE, Verdict.REJECTED, Verdict.REJECTED]
    assert (engine.taken, engine.calls[0].json["keyLocation"]) == (urls[:1], location)


@pytest.mark.parametrize(
    ("answer", "verdict", "scope"),
    [
        (Answer(200, {"success": True}), Verdict.DONE, Scope.URL),
        (Answer(200, {"success": False}), Verdict.RETRY, Scope.PROVIDER),
        (Answer(202), Verdict.ACCEPTED, Scope.URL),
        (Answer(400), Verdict.REJECTED, Scope.URL),
        (Answer(403, {"errorCode": "SiteVerificationNotCompleted"}), Verdict.RETRY, Scope.HOST),
        (Answer(403), Verdict.UNKNOWN, Scope.URL),
        (Answer(422), Verdict.REJECTED, Scope.URL),
        (Answer(429), Verdict.RETRY, Scope.PROVIDER),
    ],
)
def test_each_answer_of_the_engine(send, engine, answer, verdict, scope):
    engine.answer_next(answer, answer, answer)
    outcome = send()
    assert (outcome.verdict, outcome.scope) == (verdict, scope)


def test_a_key_that_the_engine_refuses_is_checked_again(send, engine, site, key):
    send()
    site.pages.clear()
    engine.refused_keys.add(key)
    outcome = send()
    assert (outcome.verdict, "Publish" in outcome.reason) == (Verdict.REJECTED, True)


def test_the_endpoint_may_be_given_with_its_path(engine, site, key):
    adapter = adapter_for(engine, endpoint=f"{engine.url}/indexnow/")
    assert adapter.send(handover(site.urls(1), indexnow_key=key)).default.verdict is Verdict.DONE

"""What every adapter promises, over HTTP against a stand-in that enforces its provider's rules."""

import json
import logging
import re
import threading
import time
from dataclasses import replace

import pytest
from django.utils import timezone

from providers.adapter import Scope, Verdict
from providers.registry import kinds
from tests.providers.adapters.cases import KEYED, KINDS, OWNED, PAID, SITE
from tests.providers.adapters.helpers import adapter_for, outcomes, verdicts
from tests.support.providers.google import key_pair
from tests.support.stand_in import Answer

pytestmark = pytest.mark.once
every_kind = pytest.mark.parametrize("kind", KINDS)

PAGE = "<!doctype html><html><body>Something went wrong</body></html>"
HTML = {"Content-Type": "text/html"}
FIELDS = "d code data error result tasks hosts projects urls state status ErrorCode error_code"
NONSENSE = [
    None,
    Answer(200, PAGE, HTML),
    Answer(202, PAGE, HTML),
    Answer(403, PAGE, HTML),
    Answer(404, PAGE, HTML),
    Answer(502, PAGE, HTML),
    Answer(302, headers={"Location": "/login"}),
    Answer(200, '{"success": true, "code": 0, "d": nu'),
    Answer(200, "", {"Content-Length": 90, "Connection": "close"}),
    Answer(299, {"message": "What is this?"}),
    Answer(200, {"success": False, "code": 77, "ErrorCode": 77, "error_code": "NEW"}),
    Answer(200, {"code": 77}),
    Answer(200, {"error": "Something went wrong"}),
    Answer(200, {"code": False, "task_id": "1"}),
    *(Answer(500, {"code": code}) for code in (1, 2, 3)),
    Answer(200, ["a", "list"]),
    Answer(200, b"\xff\x00\xfe"),
    Answer(500, {"message": "\0"}, {"Retry-After": "9" * 400}),
    *(Answer(400, dict.fromkeys(FIELDS.split(), odd)) for odd in ([[]], {"a": {}}, 1e300)),
]
PROVIDER_NAMES = re.compile("google|bing|yandex|speedy|rapid|indexnow|crawlme|upstream", re.I)


def wrong_credential(provider):
    if provider.kind == "google":
        return {"service_account": provider.key_file(private_key=key_pair(1)[0])}
    return {"api_key": "a-wrong-key"}


def test_the_suite_covers_every_kind():
    assert sorted(KINDS) == kinds()


@every_kind
def test_the_largest_handover_arrives_once_and_ends_done(case):
    handover = case.handover(10**6)
    assert set(case.verdicts(handover)) == {Verdict.DONE}
    assert sorted(case.provider.taken) == sorted(handover.urls)


@every_kind
def test_a_lost_reply_is_never_done_and_the_url_still_gets_through(case):
    handover = case.handover()
    case.provider.lose_next_reply()
    report = case.adapter.send(handover)
    if case.adapter.bills:
        assert set(verdicts(report, handover.urls)) == {Verdict.UNKNOWN}
        assert set(case.verdicts(handover, report)) == {Verdict.DONE}
        assert case.provider.taken == handover.urls
    else:
        assert set(verdicts(report, handover.urls)) == {Verdict.RETRY}
        assert set(case.verdicts(handover)) == {Verdict.DONE}


@every_kind
def test_a_delivery_whose_worker_died_after_the_call_is_resumed(case):
    handover = case.handover()
    case.adapter.send(handover)
    assert set(case.verdicts(handover, case.adapter.resume(handover))) == {Verdict.DONE}
    assert not case.adapter.bills or case.provider.taken == handover.urls


@every_kind
def test_a_reply_cut_off_in_the_middle_is_never_done(case):
    def cut(answer):
        body = answer.body if isinstance(answer.body, str | bytes) else json.dumps(answer.body)
        headers = {"Content-Length": len(body) + 1, "Connection": "close"}
        return Answer(answer.status, body[: len(body) // 2], answer.headers | headers)

    case.provider.after_next(cut)
    handover = case.handover()
    expected = Verdict.UNKNOWN if case.adapter.bills else Verdict.RETRY
    assert set(verdicts(case.adapter.send(handover), handover.urls)) == {expected}


@every_kind
def test_nonsense_in_answer_to_a_submission_is_never_taken_for_a_yes(case):
    for answer in NONSENSE:
        handover = case.handover(1)  # Several that are refused would be sent again, apart.
        case.provider.answer_next(answer)
        for outcome in outcomes(case.adapter.send(handover), handover.urls):
            assert outcome.verdict not in (Verdict.DONE, Verdict.ACCEPTED), answer
            assert outcome.detail
            assert outcome.reason
            assert not PROVIDER_NAMES.search(outcome.reason)
            if case.adapter.bills and not (answer and 400 <= answer.status < 500):
                assert outcome.verdict is Verdict.UNKNOWN, answer
    assert not case.provider.faults


@pytest.mark.parametrize("kind", [*PAID, "yandex"])
def test_a_failed_poll_leaves_the_urls_where_they_are(case):
    handover = case.accepted()
    for answer in [*NONSENSE, Answer(200, {}), Answer(200, {"code": 0}), Answer(401), Answer(402)]:
        case.provider.answer = lambda call, answer=answer: answer
        assert set(verdicts(case.adapter.poll(handover), handover.urls)) == {Verdict.UNKNOWN}


@pytest.mark.parametrize("kind", [*PAID, "yandex"])
def test_urls_are_not_done_while_the_provider_is_working(case):
    case.provider.working = True
    assert set(case.verdicts(case.handover())) == {Verdict.ACCEPTED}


@pytest.mark.parametrize("kind", PAID)
def test_while_a_paid_provider_cannot_be_searched_nothing_goes_elsewhere(case):
    handover = case.handover()
    case.adapter.send(handover)
    refusals = [Answer(status, {"message": "No"}) for status in (401, 403, 429, 503)]
    for answer in [*NONSENSE, *refusals, Answer(200, {}), Answer(200, {"code": 0})]:
        case.provider.answer = lambda call, answer=answer: answer
        assert set(case.verdicts(handover, case.adapter.resume(handover))) == {Verdict.UNKNOWN}
    case.provider.close()
    assert case.adapter.resume(handover).default.verdict is Verdict.UNKNOWN


@pytest.mark.parametrize("kind", PAID)
def test_a_url_that_the_provider_leaves_out_is_not_done(case):
    handover = case.handover()
    case.provider.dropped.add(handover.urls[1])
    assert case.verdicts(handover) == [Verdict.DONE, Verdict.REJECTED, Verdict.DONE]


@every_kind
def test_a_provider_that_is_down_is_tried_later(case):
    case.provider.close()
    outcome = case.adapter.send(case.handover()).default
    assert (outcome.verdict, outcome.scope) == (Verdict.RETRY, Scope.PROVIDER)


@every_kind
def test_a_provider_that_hangs_is_left_at_the_deadline(case):
    release = threading.Event()
    case.provider.after_next(lambda answer: release.wait(60) and answer)
    handover = case.handover()
    report = case.adapter.send(replace(handover, deadline=time.monotonic() + 0.2))
    release.set()
    assert report.default.verdict in (Verdict.RETRY, Verdict.UNKNOWN)


@every_kind
def test_retry_after_is_honoured(case):
    case.provider.answer_next(Answer(429, headers={"Retry-After": "900"}))
    outcome = case.adapter.send(case.handover()).default
    assert outcome.verdict is Verdict.RETRY
    assert 800 < (outcome.until - timezone.now()).total_seconds() <= 900


@every_kind
def test_a_retry_after_that_has_passed_does_not_replace_the_back_off(case):
    for moment in ("0", "Mon, 01 Jan 2001 00:00:00 GMT"):
        case.provider.answer_next(Answer(503, headers={"Retry-After": moment}))
        assert case.adapter.send(case.handover()).default.until is None


@pytest.mark.parametrize("kind", KEYED)
def test_a_wrong_credential_is_broken(case):
    adapter = adapter_for(case.provider, **wrong_credential(case.provider))
    outcome = adapter.send(case.handover()).default
    assert (outcome.verdict, outcome.scope) == (Verdict.CREDENTIAL_BROKEN, Scope.CREDENTIAL)
    assert not PROVIDER_NAMES.search(outcome.reason)
    check = adapter.check()
    assert (check.works, check.conclusive, case.provider.taken) == (False, True, [])


@pytest.mark.parametrize("kind", KEYED)
def test_a_credential_is_tested_for_free(case, kind):
    case.provider.balance = 250
    check = case.adapter.check()
    assert (check.works, case.provider.taken) == (True, [])
    if kind in PAID:
        assert check.balance == 250
    else:
        assert [(site.id, site.prefix) for site in check.sites] == [(case.fields["site"], SITE)]


@pytest.mark.parametrize("kind", KEYED)
def test_nonsense_neither_passes_nor_condemns_a_credential(case):
    assert case.adapter.check().works
    for answer in NONSENSE:
        case.provider.answer = lambda call, answer=answer: answer
        check = case.adapter.check()
        assert (check.works, check.conclusive) == (False, False), answer


@pytest.mark.parametrize("kind", sorted({*KEYED} - {"google"}))
def test_a_pasted_key_is_trimmed_and_a_mangled_one_is_named(case):
    key = case.provider.api_key
    assert adapter_for(case.provider, api_key=f"\ufeff {key}\r\n").check().works
    for mangled in (f"{key}\nX-Other: 1", f"{key}…", f"{key}\ud800", f"{key}\0"):
        assert "character" in adapter_for(case.provider, api_key=mangled).check().message


@pytest.mark.parametrize("kind", OWNED)
def test_a_daily_quota_is_used_to_the_last_url_and_then_waited_for(case):
    case.provider.quota = 2
    ended = []
    while len(ended) < 3:
        ended += case.follow(case.handover())
    assert [outcome.verdict for outcome in ended] == [Verdict.DONE] * 2 + [Verdict.QUOTA_SPENT]
    assert ended[2].until == case.adapter.quota_reset(timezone.now())
    assert ended[2].scope is (Scope.HOST if case.adapter.quota_per_site else Scope.CREDENTIAL)


@pytest.mark.parametrize("kind", PAID)
def test_an_empty_balance_waits_for_a_top_up(case):
    case.provider.balance = 0
    outcome = case.adapter.send(case.handover()).default
    assert (outcome.verdict, outcome.until) == (Verdict.QUOTA_SPENT, None)


@pytest.mark.parametrize("kind", KEYED)
def test_no_secret_comes_out_even_if_the_provider_quotes_it(case, caplog):
    caplog.set_level(logging.DEBUG)
    handover = case.handover()
    handover = replace(handover, state=case.adapter.send(handover).state or {})
    said = []
    # The last header breaks the protocol, which the HTTP library would log with the URL.
    for status, headers in [(400, {}), (401, {}), (500, {}), (200, {"A": "b\r\nnot a header"})]:
        case.provider.answer = lambda call, status=status, headers=headers: Answer(
            status,
            {"message": f"{call.handler.path} {call.headers.values()[::-1]} {call.body[:900]}"},
            headers,
        )
        said += [case.adapter.send(handover), case.adapter.resume(handover), case.adapter.check()]
    assert "[secret]" in repr(said)
    for secret in case.provider.secrets:
        assert secret not in repr(said) + caplog.text
    assert "assertion=ey" not in repr(said)

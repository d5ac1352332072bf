from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from providers.adapter import Verdict
from tests.providers.adapters.cases import SITE
from tests.providers.adapters.helpers import adapter_for, handover, verdicts
from tests.support.providers.paid import refusal

pytestmark = pytest.mark.once


@pytest.fixture
def kind():
    return "crawlme"


@pytest.mark.parametrize("reply_is_lost", [False, True])
def test_results_map_back_by_url_and_a_duplicate_goes_again(case, reply_is_lost):
    urls = [f"{SITE}{path}" for path in ("recent", "fail", "fine")]
    case.provider.recent.add(urls[0])
    if reply_is_lost:
        case.provider.lose_next_reply()
    assert case.verdicts(handover(urls)) == [Verdict.RETRY, Verdict.REJECTED, Verdict.DONE]
    assert case.provider.taken == urls[1:]


def test_a_request_of_only_duplicates_and_invalid_urls(case):
    sent = case.handover(2)
    case.provider.recent, case.provider.dropped = {sent.urls[0]}, {sent.urls[1]}
    assert case.verdicts(sent) == [Verdict.RETRY, Verdict.REJECTED]


def test_a_url_whose_row_is_missing_is_neither_done_nor_paid_for_again(case):
    sent, usual = case.accepted(), case.provider.route

    def without_the_first_row(call):
        answer = usual(call)
        del answer.body["data"].get("submissions", [None])[0]
        return answer

    case.provider.route = without_the_first_row
    report = case.adapter.poll(sent)
    assert verdicts(report, sent.urls) == [Verdict.REJECTED, Verdict.DONE, Verdict.DONE]


def test_a_slow_url_holds_up_no_other_and_its_rows_are_read_only_on_a_change(case):
    sent = case.handover()
    case.provider.slow.add(sent.urls[0])
    assert case.verdicts(sent) == [Verdict.ACCEPTED, Verdict.DONE, Verdict.DONE]
    assert sum("page" in call.query for call in case.provider.calls) == 1


@pytest.mark.parametrize("reply_is_lost", [False, True])
def test_what_is_over_the_upstreams_batch_limit_goes_later(case, reply_is_lost):
    case.provider.max_urls = 2
    if reply_is_lost:
        case.provider.after_next(lambda answer: answer)
        case.provider.lose_next_reply()
    sent = case.handover(3)
    assert case.verdicts(sent) == [Verdict.DONE, Verdict.DONE, Verdict.RETRY]
    assert case.provider.taken == sent.urls[:2]


def test_a_batch_limit_that_changes_after_a_lost_reply_bills_nothing_twice(case):
    for before, after in [(2, 1000), (1000, 2)]:
        sent = case.handover(3)
        case.provider.max_urls = before
        case.provider.taken.clear()
        case.adapter.send(sent)
        case.provider.max_urls = after
        ended = dict(zip(sent.urls, case.verdicts(sent, case.adapter.resume(sent)), strict=True))
        assert [url for url in ended if ended[url] is Verdict.DONE] == case.provider.taken
        assert [url for url in ended if ended[url] is Verdict.RETRY] == sent.urls[before:]


def test_a_refusal_on_resuming_frees_the_urls_only_if_a_replay_would_have_come_first(case):
    for answer, verdict in [
        (refusal(503, "MAINTENANCE"), Verdict.UNKNOWN),
        (refusal(401, "UNAUTHENTICATED"), Verdict.UNKNOWN),
        (refusal(503, "PROVIDER_UNAVAILABLE"), Verdict.RETRY),
        (refusal(402, "INSUFFICIENT_CREDITS"), Verdict.QUOTA_SPENT),
    ]:
        case.provider.answer_next(answer)
        assert case.adapter.resume(case.handover(1)).default.verdict is verdict


def test_a_large_batch_is_read_within_a_small_rate_limit(case):
    case.provider.rate_limit = 4
    with time_machine.travel(timezone.now()) as clock:
        sent, done = case.accepted(1000), []
        while sent.urls:
            report = case.adapter.poll(sent)
            done += [url for url, end in report.outcomes.items() if end.verdict is Verdict.DONE]
            urls = [url for url in sent.urls if url not in report.outcomes]
            sent = replace(sent, urls=urls, state=report.state)
            if urls:
                assert case.adapter.send(case.handover()).default.verdict is Verdict.RETRY
                clock.move_to(report.default.until + timedelta(seconds=1))
    assert done == case.provider.taken


def test_the_endpoint_may_be_given_with_or_without_the_apis_path(case):
    for path in ("", "/", "/api/v2", "/api/v2/"):
        assert adapter_for(case.provider, endpoint=case.provider.url + path).check().works

"""SpeedyIndex and Rapid URL Indexer, which take no idempotency key."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from providers.adapter import Finding, Verdict
from tests.providers.adapters.helpers import verdicts
from tests.support.stand_in import Answer

pytestmark = pytest.mark.once
both = pytest.mark.parametrize("kind", ["speedyindex", "rapidurlindexer"])


@both
def test_a_call_that_never_landed_frees_its_urls_after_two_looks(case):
    case.provider.answer_next(Answer(502))
    assert set(case.verdicts(case.handover())) == {Verdict.RETRY}
    assert [call.method for call in case.provider.calls] == ["POST", "GET", "GET"]


@both
def test_a_call_that_lands_after_the_first_look_is_still_found(case):
    handover = case.handover()
    first_look = case.adapter.resume(handover)
    assert first_look.default.until > timezone.now() + timedelta(minutes=4)
    case.adapter.send(handover)
    assert set(case.verdicts(handover, first_look)) == {Verdict.DONE}
    assert case.provider.taken == handover.urls


@both
def test_a_job_list_without_names_does_not_show_that_the_job_is_missing(case):
    jobs = [{"id": 1, "label": "renamed by the provider"}]
    answer = Answer(200, {"code": 0, "last_page": 0, "result": jobs, "projects": jobs})
    case.provider.answer = lambda call: answer
    assert set(case.verdicts(case.handover())) == {Verdict.UNKNOWN}


@both
def test_the_providers_report_gives_findings_for_the_urls_that_it_lists(case):
    handover = case.accepted(2)
    case.provider.indexed.add(handover.urls[0])
    report = case.adapter.index_report(replace(handover, urls=[*handover.urls, "https://a.test/"]))
    assert report.findings == {handover.urls[0]: Finding(True), handover.urls[1]: Finding(False)}
    case.provider.answer = lambda call: Answer(200, "<html>Sorry</html>")
    report = case.adapter.index_report(handover)
    assert (report.findings, report.outcome.verdict is Verdict.DONE) == ({}, False)


@pytest.mark.parametrize("kind", ["speedyindex"])
class TestSpeedyIndex:
    def test_a_long_search_goes_on_from_where_it_broke_off(self, case):
        case.provider.page_size = 2
        handover = case.handover()
        case.adapter.send(handover)
        for number in range(7):
            case.provider.bill(f"other{number}", [])
        usual = case.provider.answer
        case.provider.answer = lambda call: Answer(429) if call.path[-1] == "2" else usual(call)
        report = case.adapter.resume(handover)
        case.provider.answer = usual
        case.provider.calls.clear()
        assert set(case.verdicts(handover, report)) == {Verdict.DONE}
        assert case.provider.calls[0].path.endswith("/list/2")

    @pytest.mark.parametrize("reply_is_lost", [False, True])
    def test_a_task_that_is_too_large_is_split(self, case, reply_is_lost):
        case.provider.body_limit = 2
        if reply_is_lost:
            case.provider.after_next(lambda answer: answer)
            case.provider.lose_next_reply()
        handover = case.handover(5)
        assert case.verdicts(handover) == [Verdict.DONE] * 2 + [Verdict.RETRY] * 3
        assert case.provider.taken == handover.urls[:2]

    def test_a_url_waits_while_a_short_tasks_report_is_incomplete(self, case):
        case.provider.dropped.add(case.handover().urls[2])
        handover = case.accepted()
        usual = case.provider.report
        case.provider.report = lambda urls: usual(urls[:1])
        report = case.adapter.poll(handover)
        assert verdicts(report, handover.urls) == [Verdict.DONE] + [Verdict.ACCEPTED] * 2

    def test_the_report_counts_only_once_it_is_final_and_gives_reasons(self, case):
        handover = case.accepted(2)
        case.provider.check_after = timezone.now() + timedelta(days=1)
        report = case.adapter.index_report(handover)
        assert (report.findings, report.outcome.until) == ({}, case.provider.check_after)
        case.provider.check_after -= timedelta(days=2)
        case.provider.error_codes = dict(zip(handover.urls, (-1, 404), strict=True))
        noindex, missing = case.adapter.index_report(handover).findings.values()
        assert "noindex" in noindex.reason
        assert "404" in missing.reason


@pytest.mark.parametrize("kind", ["rapidurlindexer"])
class TestRapid:
    def test_each_status_of_a_project(self, case):
        handover = case.accepted(1)
        for case.provider.status, verdict in [
            ("pending", Verdict.ACCEPTED),
            ("submitted", Verdict.DONE),
            ("completed", Verdict.DONE),
            ("refunded", Verdict.DONE),
            ("failed", Verdict.REJECTED),
            ("paused", Verdict.UNKNOWN),
        ]:
            assert verdicts(case.adapter.poll(handover), handover.urls) == [verdict]

    def test_without_a_list_of_urls_only_a_full_count_is_done(self, case):
        handover = case.accepted(3)
        for links, verdict in [(3, Verdict.DONE), ("3", Verdict.DONE), (2, Verdict.UNKNOWN)]:
            answer = Answer(200, {"status": "submitted", "submitted_links": links})
            case.provider.answer = lambda call, answer=answer: answer
            assert case.adapter.poll(handover).default.verdict is verdict

    def test_a_list_of_urls_in_another_shape_refunds_nothing(self, case):
        handover = case.accepted(1)
        for field, verdict in [("url", Verdict.DONE), ("link", Verdict.UNKNOWN)]:
            answer = Answer(200, {"status": "submitted", "urls": [{field: handover.urls[0]}]})
            case.provider.answer = lambda call, answer=answer: answer
            assert verdicts(case.adapter.poll(handover), handover.urls) == [verdict]

    def test_the_report_is_asked_for_again_until_the_project_has_ended(self, case):
        handover = case.accepted()
        case.provider.report_is_ready = False
        report = case.adapter.index_report(handover)
        assert (report.outcome.verdict, report.findings) == (Verdict.ACCEPTED, {})
        case.provider.report_is_ready = True
        assert case.adapter.index_report(handover).outcome.verdict is Verdict.ACCEPTED
        case.provider.status = "completed"
        assert case.adapter.index_report(handover).outcome.verdict is Verdict.DONE

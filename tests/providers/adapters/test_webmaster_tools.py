"""What is particular to Bing and to Yandex."""

from dataclasses import replace

import pytest

from providers.adapter import Scope, Verdict
from tests.providers.adapters.cases import SITE
from tests.providers.adapters.helpers import handover

pytestmark = pytest.mark.once


@pytest.mark.parametrize("kind", ["bing", "yandex"])
def test_the_provider_says_what_is_left_of_a_sites_quota(case):
    case.provider.quota = 10
    sent = case.handover(1)
    case.adapter.send(sent)
    assert case.adapter.quota_left(sent.site, sent.deadline) == 9
    case.provider.close()
    assert case.adapter.quota_left(sent.site, sent.deadline) is None


@pytest.mark.parametrize("kind", ["bing", "yandex"])
def test_a_site_that_is_no_longer_verified_breaks_only_that_site(case):
    case.provider.sites.clear()
    outcome = case.adapter.send(case.handover()).default
    assert (outcome.verdict, outcome.scope) == (Verdict.CREDENTIAL_BROKEN, Scope.HOST)


@pytest.mark.parametrize("kind", ["yandex"])
class TestYandex:
    def test_a_page_that_it_cannot_crawl_fails(self, case):
        assert case.verdicts(handover([f"{SITE}fail"], **case.fields)) == [Verdict.REJECTED]

    def test_a_token_revoked_during_a_task_is_no_fault_of_the_providers(self, case):
        accepted, adapter = case.accepted(), case.adapter
        case.provider.api_key = "a-new-token"
        outcome = adapter.poll(accepted).default
        assert (outcome.verdict, outcome.scope) == (Verdict.UNKNOWN, Scope.CREDENTIAL)

    def test_a_lost_task_is_submitted_again(self, case):
        accepted = case.accepted()
        case.provider.tasks.clear()
        assert case.adapter.poll(accepted).default.verdict is Verdict.RETRY

    def test_a_queued_url_joins_its_open_task_not_an_old_one(self, case):
        first = case.handover()
        case.follow(first)
        for number in range(120):
            case.provider.add(SITE, f"{SITE}{number}")
        open_task = case.accepted().state
        assert case.adapter.send(replace(first, name="0" * 32)).state == open_task

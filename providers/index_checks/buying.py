"""Buying index checks from a provider, for pages that no credential of the customer covers."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from accounts import holds, ledger
from accounts.models import Purpose
from billing import prices
from core import audit, options
from core.errors import Refusal
from core.jobs import tasks
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from core.money import format_credits
from core.urls import host_of
from providers.adapter import Finding, Handover, Outcome, Report, Verdict
from providers.connections import checks
from providers.index_checks import inspections, reports
from providers.models import BoughtCheck
from providers.routing.eligible_providers import EligibleProviders
from providers.routing.router import SEND_SHARE_OF_LEASE
from providers.signals import check_ended
from sites import index_status, inventory

TASK = "buy_index_checks"
MAX_WAITING = 20_000  # URLs of one account.
FRESH_FOR = timedelta(hours=1)
GIVE_UP_AFTER = timedelta(days=1)
IN_DOUBT = Report(Outcome(Verdict.UNKNOWN))


class Offer(NamedTuple):
    by_provider: Mapping[int, list[str]]
    unit_price: int

    @property
    def urls(self) -> list[str]:
        return [url for some in self.by_provider.values() for url in some]

    @property
    def cost(self) -> int:
        return self.unit_price * len(self.urls)


def is_on_sale(account_id: int) -> bool:
    return any(p.adapter.sells_checks for p in EligibleProviders(account_id).providers)


def offer(account_id: int, pages: Sequence[str]) -> Offer:
    """Without the pages that can be inspected free, are being checked, or just were."""
    eligible, by_provider = EligibleProviders(account_id), defaultdict(list)
    passed_over = {*inspections.inspectable(eligible, pages), *_waiting(account_id)}
    wanted = [url for url in dict.fromkeys(pages) if url not in passed_over]
    known, stale = (
        index_status.in_order([(account_id, u) for u in wanted]),
        timezone.now() - FRESH_FOR,
    )
    for url, status in zip(wanted, known, strict=True):
        sellers = [p.id for p in eligible.providers_for(host_of(url)) if p.adapter.sells_checks]
        if sellers and not (status.checked_at and status.checked_at > stale):
            by_provider[sellers[0]].append(url)
    return Offer(by_provider, prices.of_account(account_id).index_check_price)


@transaction.atomic
def buy(account_id: int, pages: Sequence[str], max_cost: int, key_id: int | None = None) -> Offer:
    """What is on offer under the payer's lock, so that asking twice charges once."""
    payer = ledger.lock_payer(account_id, key_id)
    if not (bought := offer(account_id, pages)).urls:
        return bought
    if bought.cost > max_cost:
        cost = format_credits(bought.cost)
        raise Refusal(f"These checks cost {cost} credits. Nothing was bought.", field="max_cost")
    if len(_waiting(account_id)) + len(bought.urls) > MAX_WAITING:
        raise Refusal(f"At most {MAX_WAITING:,} bought checks can wait at once. Ask again later.")
    holds.require(payer, bought.cost)
    inventory.require_room(account_id, bought.urls)
    for provider_id, urls in bought.by_provider.items():
        charge_id = ledger.charge(payer, Purpose.INDEX_CHECK, bought.unit_price, len(urls))
        BoughtCheck.objects.create(
            account_id=account_id, provider_id=provider_id, charge_id=charge_id, urls=urls
        )
    tasks.wake(TASK)
    return bought


def _waiting(account_id: int) -> list[str]:
    lists = BoughtCheck.objects.filter(account=account_id).values_list("urls", flat=True)
    return [url for urls in lists for url in urls]


def _advance(lease: Lease[BoughtCheck]) -> None:
    check, now = lease.job, timezone.now()
    provider = check.provider
    if now > check.created_at + GIVE_UP_AFTER or not (
        provider and (check.sent or provider.is_active)
    ):
        _end(lease, {})
        return
    if until := reports.take_calls(provider):
        lease.release(until)
        return
    deadline = time.monotonic() + lease.seconds * SEND_SHARE_OF_LEASE
    checker = provider.connect().checker()
    handover = Handover(check.name.hex, check.urls, deadline, state=check.state)
    lease.update(sent=True)  # From here on it is looked for at the provider, and not sent again.
    call = checker.resume if check.sent else checker.send
    report = checks.guarded(lambda: call(handover), IN_DOUBT)
    outcomes = [report.outcomes.get(url, report.default) for url in check.urls]
    verdicts, state = {outcome.verdict for outcome in outcomes}, report.state or check.state
    again = report.default.until or options.current().poll_seconds
    if Verdict.DONE in verdicts:
        found = checks.guarded(lambda: checker.index_report(handover), reports.FAULT)
        if found.outcome.verdict is Verdict.DONE:
            _end(lease, found.findings)
        else:
            lease.release(again, state=state)
    elif verdicts & {Verdict.ACCEPTED, Verdict.UNKNOWN}:
        lease.release(again, state=state)
    elif report.default.verdict is Verdict.RETRY and not report.outcomes:
        lease.release(again, sent=False, state={})
    else:
        _end(lease, {})


@transaction.atomic
def _end(lease: Lease[BoughtCheck], findings: Mapping[str, Finding]) -> None:
    """Each URL that got no answer is refunded."""
    check = lease.job
    answered = {
        u: findings[u] for u in check.urls if u in findings and findings[u].indexed is not None
    }
    lease.delete()
    ledger.refund({check.charge_id: len(check.urls) - len(answered)})
    check_ended.send(None, check=check, credits=check.charge.unit_price * len(answered))
    index_status.store_report(check.account_id, answered)


@audit.check
def waiting_checks_are_paid_for() -> Iterator[str]:
    rows = BoughtCheck.objects.annotate(paid=F("charge__amount") - F("charge__refunded"))
    for pk, urls, paid, price in rows.values_list("pk", "urls", "paid", "charge__unit_price"):
        if paid != price * len(urls):
            yield f"Bought check {pk} disagrees with its charge."


CHECKING = Kind(TASK, BoughtCheck.objects.all, _advance, threads=4, share=1)

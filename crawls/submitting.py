"""Submitting a crawl's pages: the whole cost is set aside at once, then intake gets batches."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import holds, ledger
from accounts.access import blocked_hosts
from accounts.access.tenants import slow_request
from accounts.models import Purpose
from core import options
from core.db import packing
from core.errors import InsufficientCredits, Refusal
from core.jobs.leases import FREE, Lease, LeaseLost
from core.jobs.runner import Kind
from core.money import format_credits
from core.urls import host_of, normalize
from crawls import credits
from crawls.errors import CostChanged, CrawlNotFinished, CrawlNotFound
from crawls.models import Crawl, CrawlSubmission
from crawls.selection import Selection, select
from providers.adapter import Action
from submissions import feeding, intake
from submissions.ordering import pricing, promises
from submissions.ordering.orders import Order
from submissions.page_checks import ahead
from submissions.reports.batches import Summary

PROGRESS = ["offered", "submitted", "left_out", "batch_ids"]


class EnginesOutOfReach(Refusal):
    code = "invalid_parameter"


@dataclass(frozen=True)
class Offer:
    selection: Selection
    unit_price: int

    @cached_property
    def urls(self) -> list[str]:
        return self.selection.checked + self.selection.unchecked

    @property
    def cost(self) -> int:
        return self.unit_price * len(self.urls)


def offer(crawl: Crawl, engines: int = 0, include_indexed: bool = False) -> Offer:
    """What submitting would send and cost now."""
    with slow_request(crawl.account_id):
        return _offer(crawl, engines, include_indexed)


def check_ahead(crawl: Crawl, engines: int = 0, include_indexed: bool = False) -> None:
    """Look at the pages that the crawl did not open, for as long as a request can wait."""
    with slow_request(crawl.account_id):
        if not earlier(crawl):
            unchecked = _offer(crawl, engines, include_indexed).selection.unchecked
            ahead.look_at(crawl.account_id, unchecked)


def _offer(crawl: Crawl, engines: int, include_indexed: bool) -> Offer:
    if not crawl.is_final:
        raise CrawlNotFinished("The crawl is still finding URLs. Wait for it to end, or stop it.")
    blocked_hosts.refuse(normalize(crawl.url))
    selection = select(crawl, engines, include_indexed)
    return Offer(selection, pricing.highest(crawl.account_id, engines))


def earlier(crawl: Crawl) -> CrawlSubmission | None:
    return (
        CrawlSubmission.objects.filter(crawl=crawl).select_related("charge").defer("urls").first()
    )


def foreseen_refusal(
    crawl: Crawl,
    plan: Offer,
    max_cost: int | None = None,
    engines: int = 0,
    key_id: int | None = None,
) -> Refusal | None:
    """What submitting this offer would be refused with now."""
    try:
        if plan.urls:
            _check_engines(crawl, plan, engines)
            _check_payer(crawl, plan, max_cost, key_id)
    except Refusal as refusal:
        return refusal
    return None


def _check_engines(crawl: Crawl, plan: Offer, engines: int) -> None:
    try:
        promises.check(crawl.account_id, Action.UPDATE, engines, plan.urls)
    except Refusal as refusal:
        raise EnginesOutOfReach(refusal.message, **refusal.details) from None


def _check_payer(
    crawl: Crawl, plan: Offer, max_cost: int | None, key_id: int | None
) -> ledger.Payer:
    payer = ledger.lock_payer(crawl.account_id, key_id)
    payer.hosts.require_urls(plan.urls)
    intake.check_open(payer)
    if max_cost is not None and plan.cost > max_cost:
        raise CostChanged(
            f"It now costs {format_credits(plan.cost)} credits, more than"
            f" {format_credits(max_cost)}. Nothing was charged."
        )
    holds.require_in_sight(payer, plan.cost)
    return payer


def submit(
    crawl: Crawl,
    max_cost: int | None = None,
    engines: int = 0,
    include_indexed: bool = False,
    key_id: int | None = None,
) -> tuple[CrawlSubmission | Offer, bool]:
    """A crawl is submitted once. Return its submission, and whether this call made it.

    With nothing to send, nothing is recorded, and the empty offer comes back. A submission that is
    short only of what other jobs have set aside comes back unpaid, and a worker goes on with it.
    """
    made = False
    with slow_request(crawl.account_id):
        if not earlier(crawl):
            plan = _offer(crawl, engines, include_indexed)
            if plan.urls:
                made = _set_aside(crawl, plan, max_cost, engines, key_id)
            elif not earlier(crawl):
                return plan, False
        # Requests join whoever is feeding it, so that each can answer with the whole result.
        while submission := _unfinished().filter(pk=crawl.pk).first():
            with suppress(LeaseLost):
                _feed(Lease([submission]))
            if (submission := earlier(crawl)) and submission.waits_for_credits:
                break
    if not (submission := earlier(crawl)):
        crawl.refresh_from_db(fields=["notes"])
        raise InsufficientCredits(crawl.notes[credits.NOT_SUBMITTED])
    return submission, made


def _set_aside(
    crawl: Crawl, plan: Offer, max_cost: int | None, engines: int, key_id: int | None
) -> bool:
    _check_engines(crawl, plan, engines)
    packed = packing.compress("\n".join(plan.urls))
    with transaction.atomic():
        kept = Crawl.objects.filter(pk=crawl.pk, expired=False)
        if not kept.select_for_update(no_key=True).values_list("pk"):
            raise CrawlNotFound("The crawl has just been purged.")
        if earlier(crawl):
            return False
        payer = _check_payer(crawl, plan, max_cost, key_id)
        count = len(plan.urls)
        # Whoever submits a site's pages will want to know what becomes of them.
        kept.update(record_at=timezone.now(), recorded=0, lease=FREE)
        CrawlSubmission.objects.create(
            crawl=crawl,
            charge_id=feeding.set_aside(payer, Purpose.BATCH, plan.unit_price, count),
            planned=count,
            engines=engines,
            **plan.selection.summary(),
            urls=packed,
            # A worker goes on with it if the request dies.
            due_at=timezone.now() + timedelta(seconds=options.current().lease_seconds),
        )
    return True


@transaction.atomic
def break_off(crawl_id: int) -> None:
    """What has not become a batch yet goes back."""
    unfinished = CrawlSubmission.objects.filter(pk=crawl_id, due_at__isnull=False)
    if submission := unfinished.select_for_update().first():
        feeding.close_hold(submission.charge_id, submission.submitted)
        unfinished.update(due_at=None, lease=FREE, urls=b"")


def _unfinished() -> QuerySet[CrawlSubmission]:
    return CrawlSubmission.objects.filter(due_at__isnull=False, crawl__account__is_active=True)


def _feed(lease: Lease[CrawlSubmission]) -> None:
    feeding.feed(lease, lease.job.crawl.account_id, lease.job.charge_id, _PlannedUrls(lease))


class _PlannedUrls:
    def __init__(self, lease: Lease[CrawlSubmission]) -> None:
        self.lease, self.submission = lease, lease.job
        self.size = lease.job.planned
        self.urls = packing.decompress(lease.job.urls).split("\n")

    def next_orders(self, count: int) -> list[Order]:
        submission, size = self.submission, options.current().maximum_batch_size
        submission.refresh_from_db(fields=PROGRESS)
        name = f"Crawl of {host_of(self.urls[0])}"[:100]
        orders: list[Order] = []
        start, checked = submission.offered, submission.planned - submission.unchecked
        while start < submission.planned and len(orders) < count:
            end = min(start + size, checked if start < checked else submission.planned)
            orders.append(
                Order(
                    self.urls[start:end],
                    name=name,
                    engines=submission.engines,
                    check_pages=start >= checked,
                    skip_under_way=True,
                )
            )
            start = end
        return orders

    def record(self, orders: Sequence[Order], batches: Sequence[Summary]) -> None:
        submission = self.submission
        offered = sum(len(order.entries) for order in orders)
        accepted = sum(batch.total for batch in batches)
        submission.offered += offered
        submission.submitted += accepted
        submission.left_out["already_submitted"] += offered - accepted
        submission.batch_ids += [batch.id for batch in batches]
        submission.save(update_fields=PROGRESS)

    def finish(self) -> int:
        self.lease.release(None, urls=b"")
        return self.submission.submitted

    def give_up(self, why: str) -> None:
        """The crawl can then be submitted anew."""
        crawl = self.submission.crawl
        Crawl.objects.filter(pk=crawl.pk).update(notes=crawl.notes | {credits.NOT_SUBMITTED: why})
        self.lease.delete()


SUBMITTING = Kind(
    "crawls.finish_submissions", _unfinished, _feed, threads=2, share=1, account="crawl__account"
)

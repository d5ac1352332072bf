"""Submitting a crawl's pages: the whole cost is set aside at once, then intake gets batches."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from accounts import ledger
from accounts.models import Purpose
from core import options, packing, tasks
from core.errors import Refusal
from core.money import format_credits
from core.urls import host_of
from crawls import results
from crawls.engine import scope
from crawls.errors import CrawlNotFinished, CrawlNotFound
from crawls.models import Crawl, CrawlSubmission, Outcome
from crawls.results import Result, Which
from fetching.links import key_of, without_tracking
from submissions import intake
from submissions.orders import NoValidUrls, Order

REASONS = {
    "media": "Images and video",
    "broken": "Broken",
    "redirected": "Redirected elsewhere",
    "noindex": "Marked noindex",
    "canonical_elsewhere": "Canonical elsewhere",
    "already_submitted": "Under way, or just submitted",
}


class CostChanged(Refusal):
    status, code = 409, "cost_changed"


@dataclass(frozen=True)
class Offer:
    urls: list[str]
    left_out: dict[str, int]
    unit_price: int

    @property
    def cost(self) -> int:
        return self.unit_price * len(self.urls)


def offer(crawl: Crawl) -> Offer:
    """What submitting would send and cost now."""
    if not crawl.is_final:
        raise CrawlNotFinished("The crawl is still finding URLs. Wait for it to end, or stop it.")
    urls: dict[str, None] = {}
    left_out = Counter(dict.fromkeys(REASONS, 0))
    for chunk in results.chunks(crawl, Which.START_AND_RESULTS):
        entries = list(_worth_sending(chunk, left_out))
        preview = intake.preview(crawl.account_id, Order(entries, skip_under_way=True))
        left_out["already_submitted"] += len(preview.duplicates)
        urls |= dict.fromkeys(preview.accepted)
    return Offer(list(urls), dict(left_out), options.current().url_price)


def _worth_sending(chunk: list[Result], left_out: Counter[str]) -> Iterator[str]:
    for result in chunk:
        if reason := reason_against(result):
            left_out[reason] += 1
        else:
            yield without_tracking(result.final_url)


def reason_against(result: Result) -> str:
    """A key of REASONS, or nothing. Another spelling of the same page is no other page."""
    url = result.final_url
    if result.is_broken:
        return "broken"
    moved = result.redirected_to and result.number and key_of(url) != key_of(result.url)
    if moved or result.outcome == Outcome.LED_AWAY:
        return "redirected"
    if scope.is_image_or_video(url, result.media_type):
        return "media"
    if result.noindex:
        return "noindex"
    if result.canonical and key_of(result.canonical) != key_of(url):
        return "canonical_elsewhere"
    return ""


def earlier(crawl: Crawl) -> CrawlSubmission | None:
    return (
        CrawlSubmission.objects.filter(crawl=crawl).select_related("charge").defer("urls").first()
    )


def submit(crawl: Crawl, max_cost: int | None = None) -> tuple[CrawlSubmission | Offer, bool]:
    """A crawl is submitted once. Return its submission, and whether this call made it.

    With nothing to send, nothing is recorded, and the empty offer comes back.
    """
    made = False
    if not earlier(crawl):
        plan = offer(crawl)
        if plan.urls:
            made = _set_aside(crawl, plan, max_cost)
        elif not earlier(crawl):
            return plan, False
    _feed(crawl.pk)
    return CrawlSubmission.objects.select_related("charge").get(crawl=crawl), made


def _set_aside(crawl: Crawl, plan: Offer, max_cost: int | None) -> bool:
    packed = packing.compress("\n".join(plan.urls))
    with transaction.atomic():
        kept = Crawl.objects.filter(pk=crawl.pk, expired=False)
        if not kept.select_for_update(no_key=True).values_list("pk"):
            raise CrawlNotFound("The crawl has just been purged.")
        if earlier(crawl):
            return False
        payer = ledger.lock_payer(crawl.account_id)
        intake.check_open(payer)
        if max_cost is not None and plan.cost > max_cost:
            raise CostChanged(
                f"It now costs {format_credits(plan.cost)} credits, more than"
                f" {format_credits(max_cost)}. Nothing was charged."
            )
        count = len(plan.urls)
        CrawlSubmission.objects.create(
            crawl=crawl,
            charge_id=ledger.charge(payer, Purpose.BATCH, plan.unit_price, count, hold=True),
            planned=count,
            left_out=plan.left_out,
            urls=packed,
            due_at=_when_abandoned(),
        )
    return True


def finish_abandoned() -> None:
    """Go on with submissions whose request died."""
    due = CrawlSubmission.objects.filter(due_at__lte=timezone.now())
    for crawl_id in due.values_list("pk", flat=True):
        if not tasks.stopping.is_set():
            _feed(crawl_id)


def _feed(crawl_id: int) -> None:
    unfinished = CrawlSubmission.objects.filter(pk=crawl_id, due_at__isnull=False)
    for packed, account_id in unfinished.values_list("urls", "crawl__account_id"):
        urls = packing.decompress(packed).split("\n")
        while not tasks.stopping.is_set():
            with transaction.atomic():
                submission = unfinished.select_for_update(no_key=True).defer("urls").first()
                if submission is None:
                    return
                _send_batch(submission, account_id, urls)


def _send_batch(submission: CrawlSubmission, account_id: int, urls: list[str]) -> None:
    entries = urls[submission.offered : submission.offered + options.current().maximum_batch_size]
    order = Order(entries, name=f"Crawl of {host_of(urls[0])}"[:100], skip_under_way=True)
    accepted = 0
    try:
        batch = intake.submit(account_id, order, hold_id=submission.charge_id).batch
    except NoValidUrls:
        pass
    else:
        accepted = batch.total
        submission.batch_ids.append(batch.id)
    submission.offered += len(entries)
    submission.submitted += accepted
    submission.left_out["already_submitted"] += len(entries) - accepted
    submission.due_at = _when_abandoned()
    if submission.offered == submission.planned:
        ledger.close_hold(submission.charge_id, submission.submitted)
        submission.due_at, submission.urls = None, b""
    submission.save()


def _when_abandoned() -> datetime:
    return timezone.now() + timedelta(seconds=options.current().lease_seconds)

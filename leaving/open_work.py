"""Ends what a closed account has under way, with the refunds that are due. It can be repeated."""

from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.utils import timezone

from accounts.models import Account, Charge
from billing.payments import checkout, stripe_api, top_ups
from core.errors import Refusal
from core.jobs.leases import FREE
from crawls import ending as crawl_ending
from crawls import submitting
from crawls.models import Crawl, CrawlSubmission
from imports import control as imports
from imports.models import Import
from providers.models import BoughtCheck
from submissions import ending
from submissions.models import Batch
from watches.models import Watch


def end(account: Account, pulse: Callable[[], None]) -> str:
    """Return what is still to be waited for, if anything."""
    watches = Watch.objects.filter(account=account, deleted_at=None)
    watches.update(deleted_at=timezone.now(), due_at=None, lease=FREE)
    for crawl in Crawl.objects.filter(account=account, due_at__isnull=False).only("pk"):
        crawl_ending.stop(crawl.pk)
        pulse()
    feeding = CrawlSubmission.objects.filter(crawl__account=account, due_at__isnull=False)
    for crawl_id in list(feeding.values_list("pk", flat=True)):
        submitting.break_off(crawl_id)
    for job in Import.objects.filter(account=account, ended_at=None).only("pk"):
        with suppress(Refusal):  # It has just ended.
            imports.cancel(job.pk)
        pulse()
    unfinished = Batch.objects.filter(account=account, completed_at=None)
    for batch in unfinished.only("account"):
        ending.cancel(batch)
        pulse()
    stripe = _leave_stripe(account)
    if unfinished.exists() or BoughtCheck.objects.filter(account=account).exists():
        return "A provider's answer for URLs that it has"
    if Charge.objects.filter(payer=account, is_open=True).exists():
        return "A crawl or an import to give back its unused credits"
    return stripe


def _leave_stripe(account: Account) -> str:
    top_ups.switch_off(account, None)
    if settings.STRIPE_KEY:
        try:
            checkout.expire_unpaid(account)
            top_ups.remove_card(account, None)
        except stripe_api.Unavailable:
            return "Stripe, to end its checkouts and forget its card"
    return ""

"""The three steps in a row."""

import logging
import threading
import time

from django.utils import timezone

from core import tasks
from providers import calls
from providers.adapter import Outcome, Report, Verdict
from providers.routing import Route
from submissions import parcels
from submissions.dispatch import metrics
from submissions.dispatch.claim import Lease, claim
from submissions.dispatch.send import send
from submissions.dispatch.settle import is_hopeless, settle

logger = logging.getLogger(__name__)

SLICE_SECONDS = 30
_looking, _next_to_look = threading.Lock(), threading.Lock()
GIVEN_UP = Report(Outcome(Verdict.UNKNOWN, detail="No worker could record an answer; see the log."))


def deliver_due() -> None:
    slice_ends = time.monotonic() + SLICE_SECONDS
    look = _first_claim
    while not tasks.stopping.is_set() and (lease := look()):
        look = claim
        tasks.wake("deliver")  # There may be more, and another thread can start on it.
        deliver(lease)
        if time.monotonic() > slice_ends:
            tasks.wake("deliver")
            return


def _first_claim() -> Lease | None:
    """A flood of wake-ups must not crowd out the work: one looks, one waits, and the rest go.

    None is lost, since the one that waits looks later than those that went.
    """
    if not _next_to_look.acquire(blocking=False):
        return None
    with _looking:
        _next_to_look.release()
        return claim()


def deliver(lease: Lease) -> None:
    delivery = lease.delivery
    carried = parcels.read("delivery_id = %s", [delivery.pk])
    urls = parcels.urls_of(carried)
    if time.monotonic() >= lease.deadline:
        return  # Another worker may have taken over, and what was read may not be ours.
    if is_hopeless(delivery):
        settle(delivery, urls, GIVEN_UP)
        return
    distinct = list(dict.fromkeys(urls.values()))
    metrics.count_hand_off(delivery, carried)
    sent_at = timezone.now()
    report = send(lease, distinct)
    metrics.count_outcomes(delivery, report, distinct)
    route, first_call = Route(**delivery.route), delivery.turn == 1
    rested = calls.learn(route, report, distinct, sent_at, first_call=first_call)
    if not settle(delivery, urls, report, rested):
        logger.warning("Delivery %s outlived its lease, and will be resumed", delivery)

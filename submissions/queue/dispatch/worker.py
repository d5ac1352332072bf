"""The three steps in a row."""

import logging
import threading
import time
from contextlib import nullcontext
from functools import cache, partial

from django.db import transaction
from django.utils import timezone

from core.jobs import tasks
from providers.adapter import Outcome, Report, Scope, Verdict
from providers.monitoring import answers
from providers.routing import calls, cooldowns, router
from submissions.queue import parcels
from submissions.queue.dispatch import metrics, runs
from submissions.queue.dispatch.claim import Lease, claim
from submissions.queue.dispatch.send import send
from submissions.queue.dispatch.settle import Call, is_hopeless, settle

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
    made = _send_in_a_row(lease)
    with transaction.atomic() if lease.followers else nullcontext():
        for call in made:
            if call.report and call.sent_at:
                first_call = call.delivery.turn == 1
                call.cooled = calls.learn(
                    call.route, call.report, call.distinct, call.sent_at, first_call=first_call
                )
    if made and not settle(*made):
        logger.warning("Delivery %s outlived its lease, and will be resumed", lease.delivery)
    answers.keep((call.route, call.report) for call in made if call.report and call.sent_at)


def _send_in_a_row(lease: Lease) -> list[Call]:
    deliveries = [lease.delivery, *lease.followers]
    carried = parcels.of_deliveries([delivery.pk for delivery in deliveries])
    urls = parcels.urls_by_delivery(carried)
    if (started := time.monotonic()) >= lease.deadline:
        return []  # Another worker may have taken over, and what was read may not be ours.
    made = [Call(delivery, urls[delivery.pk]) for delivery in deliveries]
    operators = cache(partial(router.connect, made[0].route))
    stop_at = min(started + runs.LONGEST_SECONDS, (started + lease.deadline) / 2)
    for count, call in enumerate(made, 1):  # noqa: B007
        if is_hopeless(call.delivery) or not call.urls:
            call.report = GIVEN_UP
            continue
        metrics.count_hand_off(call.delivery, carried[call.delivery.pk])
        call.sent_at = timezone.now()
        # A customer's credential may be lent for some of the hosts and taken back for others.
        connect = partial(router.connect, call.route) if call.route.credential_id else operators
        call.report = send(call.delivery, call.route, call.distinct, lease.deadline, connect)
        metrics.count_outcomes(call.delivery, call.report, call.distinct)
        if _concerns_the_rest(call.report) or time.monotonic() > stop_at:
            break
    runs.note(lease.delivery.provider_id, count, time.monotonic() - started)
    return made


def _concerns_the_rest(report: Report) -> bool:
    return any(
        cooldowns.cause_of(outcome) and outcome.scope is not Scope.HOST
        for outcome in {report.default, *report.outcomes.values()}
    )

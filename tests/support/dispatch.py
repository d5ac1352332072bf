"""Running the dispatcher in the test's own process."""

import time_machine
from django.db.models import Min
from django.utils import timezone

from providers.follow_ups import ARRANGING
from providers.models import Notice
from submissions.models import Delivery, Lane
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.notify import NOTIFYING
from submissions.queue.dispatch.worker import deliver, deliver_due


def next_due():
    moments = [
        Lane.objects.aggregate(at=Min("next_at"))["at"],
        Delivery.objects.aggregate(at=Min("due_at"))["at"],
        Notice.objects.aggregate(at=Min("due_at"))["at"],
    ]
    return min(filter(None, moments), default=None)


def deliver_as_own_worker():
    """For races: threads of one worker take turns to start, but separate workers do not."""
    while lease := claim():
        deliver(lease)


def work():
    """Do all that is due now."""
    deliver_due()
    ARRANGING.run_due()
    NOTIFYING.run_due()


def drain(rounds=200):
    """Deliver until the queue is empty, moving the clock over every wait."""
    with time_machine.travel(timezone.now()) as clock:
        for _ in range(rounds):
            work()
            if (due := next_due()) is None:
                return
            clock.move_to(max(due, timezone.now()))
    raise AssertionError("The queue did not empty")

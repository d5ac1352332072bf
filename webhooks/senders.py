"""Shares a worker's sending threads between endpoints, so that a slow one holds up only itself."""

import logging
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor

from django.db import connection
from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from core import tasks
from webhooks.events import SEND_TASK
from webhooks.models import Endpoint, EndpointState, Message
from webhooks.sending import send_next

logger = logging.getLogger(__name__)

MAX_SENDERS = 128
# An account and its customers share this, so that one reseller cannot take every thread.
MAX_SENDERS_PER_FAMILY = 32
MAX_SENDERS_PER_ENDPOINT = 4
TURN_SECONDS = 5

_threads = ThreadPoolExecutor(MAX_SENDERS, "webhook")
_lock = threading.Lock()
_by_endpoint: Counter[int] = Counter()
_by_family: Counter[int] = Counter()


def start_senders() -> list[Future[None]]:
    """Give each endpoint that has a message due one more sender. This does not wait for them."""
    due = Message.objects.filter(endpoint=OuterRef("pk"), due_at__lte=timezone.now())
    waiting = list(
        Endpoint.objects.filter(Exists(due), state=EndpointState.ENABLED)
        .order_by(F("last_attempt_at").asc(nulls_first=True))
        .values_list("pk", "account_id", "account__reseller_id", "failing_since")
    )
    started = []
    with _lock:
        for endpoint_id, account_id, reseller_id, failing_since in waiting:
            family = reseller_id or account_id
            # A failing endpoint gets one sender, from the half of the threads that may be tied up.
            share = 2 if failing_since else 1
            if (
                _by_endpoint[endpoint_id] < (1 if failing_since else MAX_SENDERS_PER_ENDPOINT)
                and _by_family[family] < MAX_SENDERS_PER_FAMILY // share
                and _by_family.total() < MAX_SENDERS // share
            ):
                _by_endpoint[endpoint_id] += 1
                _by_family[family] += 1
                started.append(_threads.submit(_take_turn, endpoint_id, family))
    return started


def _take_turn(endpoint_id: int, family: int) -> None:
    deadline = time.monotonic() + TURN_SECONDS
    try:
        while not tasks.stopping.is_set() and send_next(endpoint_id):
            if time.monotonic() > deadline:
                tasks.wake(SEND_TASK)
                break
    except Exception:
        logger.exception("Sending to webhook endpoint %s failed", endpoint_id)
    finally:
        with _lock:
            _by_endpoint[endpoint_id] -= 1
            _by_family[family] -= 1
        connection.close()

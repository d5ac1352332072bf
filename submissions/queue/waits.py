"""Why unfinished rows have not ended yet."""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import orjson
from django.utils import timezone

from accounts.free_allowance import fetches
from core.db import sql
from submissions.models import Status
from submissions.queue.restores import pause

SCHEDULED = "It is scheduled for later."
PAGE_CHECK = "Its page is being checked before it is sent."
NO_FETCHES = "Its page is checked once there are free fetches again. Today's are used up."
IN_LINE = "It is waiting for its turn."
BEING_SENT = "It is being sent."
AT_PROVIDER = "It has been handed over, and we are waiting for the result."


class Wait(NamedTuple):
    reason: str  # For the customer.
    until: datetime | None = None  # Set where it waits for a date, a retry or a quota's reset.
    detail: str = ""  # For the operator.


def of_batches(batch_ids: Collection[int]) -> dict[int, Wait]:
    """By row id, for every unfinished row of these batches."""
    now, held = timezone.now(), pause.state().held
    waits: dict[int, Wait] = {}
    free_fetches = cache(fetches.left)
    for ids, account_id, *state in sql.fetch_all(
        "SELECT row_ids, p.account_id, status, p.reason, due_at, delivery_id, l.id, l.reason,"
        " detail, excused_until"
        " FROM submissions_parcel p LEFT JOIN submissions_lane l ON l.id = lane_id"
        f" WHERE batch_id {sql.IN_INTEGERS}",
        [sql.integers(batch_ids)],
    ):
        wait = _wait(now, *state)
        if wait.reason == PAGE_CHECK and not free_fetches(account_id):
            wait = Wait(NO_FETCHES, fetches.renews_at())
        if held and not wait.until:
            wait = Wait(pause.REASON)
        waits.update(dict.fromkeys(orjson.loads(ids), wait))
    return waits


def _wait(
    now: datetime,
    status: int,
    last_answer: str,
    due_at: Any,
    delivery_id: int | None,
    lane_id: int | None,
    held_up_by: str | None,
    detail: str | None,
    reset_at: Any,
) -> Wait:
    if delivery_id:
        return Wait(last_answer or (AT_PROVIDER if status == Status.PROCESSING else BEING_SENT))
    due_at, reset_at = sql.aware(due_at), sql.aware(reset_at or due_at)
    if due_at > now and due_at >= reset_at:
        return Wait(last_answer or SCHEDULED, due_at)
    if not lane_id:
        return Wait(PAGE_CHECK)
    until = reset_at if reset_at > now else None
    return Wait(held_up_by, until, detail or "") if held_up_by else Wait(IN_LINE, until)

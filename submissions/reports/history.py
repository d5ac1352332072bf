"""What happened to a row at providers. Deliveries hold that, so nothing is written for each URL.

A delivery's `row_ids` is a JSON array of ids, with a run of them as `[first, last]`. Its `answers`
has an entry for each different answer, in which `rows` is null if it was about all that were open.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from django.db.models import Q

from core.text import printable
from providers.adapter import Outcome
from submissions.models import UNFINISHED, Delivery, Submission

STILL_OPEN = ("accepted", "unknown")
MAX_ANSWERS = 200  # For one delivery; past it the oldest after the first give way.
MAX_ATTEMPTS_SHOWN = 200

Packing = list[int | list[int]]


class Answer(NamedTuple):
    at: datetime
    verdict: str  # A `Verdict`'s name in lower case, with spaces.
    detail: str
    reason: str
    times: int  # The same answer came so often in a row, the last time at `last_at`.
    last_at: datetime


class Attempt(NamedTuple):
    delivery: Delivery
    answers: list[Answer]  # Empty while the first call is in flight.


def pack(groups: Iterable[Sequence[int]]) -> Packing:
    """Each group is in ascending order."""
    packed: Packing = []
    for ids in groups:
        is_run = len(ids) > 2 and ids[-1] - ids[0] == len(ids) - 1
        packed += [[ids[0], ids[-1]]] if is_run else ids
    return packed


def with_answers(stored: str, rows: Mapping[Outcome, list[list[int]]], now: datetime) -> str:
    """A delivery's `answers` after one more call."""
    entries = orjson.loads(stored)
    alike: dict[tuple[str, str, str], list[list[int]]] = {}
    for outcome, groups in rows.items():
        said = verdict_of(outcome), printable(outcome.detail), printable(outcome.reason)
        alike.setdefault(said, []).extend(groups)
    for said, groups in alike.items():
        entry = {"said": list(said), "rows": pack(groups) if len(alike) > 1 else None}
        for earlier in entries[-len(alike) :]:
            if entry.items() <= earlier.items():
                earlier.update(times=earlier["times"] + 1, last_at=now)
                break
        else:
            entries.append({**entry, "at": now, "times": 1, "last_at": now})
    del entries[1 : max(1, len(entries) - MAX_ANSWERS + 1)]
    return orjson.dumps(entries).decode()


def verdict_of(outcome: Outcome) -> str:
    return outcome.verdict.name.lower().replace("_", " ")


def attempts(row: Submission) -> list[Attempt]:
    """The deliveries that carried the row, oldest first."""
    during = Q(created_at__gte=row.submitted_at)
    if row.status not in UNFINISHED:
        during &= Q(created_at__lte=row.updated_at)
    spanning = Delivery.objects.filter(
        during, account_id=row.account_id, first_id__lte=row.pk, last_id__gte=row.pk
    )
    carriers = [
        delivery_id
        for delivery_id, packed in spanning.values_list("pk", "row_ids").iterator(100)
        if _holds(orjson.loads(packed), row.pk)
    ]
    shown = Delivery.objects.filter(pk__in=sorted(carriers)[-MAX_ATTEMPTS_SHOWN:])
    return [
        Attempt(delivery, list(_answers(delivery, row.pk)))
        for delivery in shown.select_related("provider").order_by("pk")
    ]


def _answers(delivery: Delivery, row_id: int) -> Iterator[Answer]:
    for entry in orjson.loads(delivery.answers):
        if entry["rows"] is None or _holds(entry["rows"], row_id):
            first, last = (datetime.fromisoformat(entry[name]) for name in ("at", "last_at"))
            verdict, detail, reason = entry["said"]
            yield Answer(first, verdict, detail, reason, entry["times"], last)
            if verdict not in STILL_OPEN:
                return


def _holds(packed: list[Any], row_id: int) -> bool:
    runs = (item for item in packed if isinstance(item, list))
    return row_id in packed or any(first <= row_id <= last for first, last in runs)

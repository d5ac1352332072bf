"""Giving waiting rows to the job that a provider already has for them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.utils import timezone

from core.db import sql
from core.urls import origin_of
from providers import engines
from providers.adapter import Action
from providers.adapters import http
from providers.models import Provider
from providers.past_jobs import JobContents, PastJob
from providers.routing.eligible_providers import Candidate
from providers.routing.router import Router
from submissions import ending
from submissions.models import Restore, Status
from submissions.ordering import screening
from submissions.queue import parcels
from submissions.queue.dispatch.claim import new_delivery
from submissions.queue.parcels import Packed
from submissions.reports import spellings

FOUND = "A restore: the provider had been sent this job since the backup, so it was not sent again"
CLOCK_SLACK = timedelta(seconds=5)

Rows = dict[int, tuple[int, str]]  # By id: the batch and the URL.


def adopt(provider: Provider, job: PastJob, contents: JobContents, restore: Restore) -> int:
    """In the caller's transaction. Return how many rows it took, which polling then ends.

    A job was for one account, and for rows that were due by then. Any other row of the same URL
    is another order, which is still owed its own sending.
    """
    due_by = (job.made_at or restore.created_at) + CLOCK_SLACK
    waiting = _waiting_rows(contents.urls)
    for account_id in sorted(waiting, key=lambda a: (-len(waiting[a]), min(waiting[a]))):
        router = Router(account_id, timezone.now())
        taker = next((taker for taker in router.eligible.set_up if taker.id == provider.pk), None)
        if taker and (taken := _take(waiting[account_id], taker.reaches, due_by)):
            route = replace(
                router.route_to(Candidate(taker, taken[0].origin)),
                tells=taker.reaches,
                tracks=bool(router.eligible.inspects or taker.adapter.report_after),
                rests=[],
                probes=[],
            )
            delivery = new_delivery(route, Action.UPDATE, taken, router.now)
            delivery.name = job.name or delivery.name
            delivery.state, delivery.waited = dict(contents.state), FOUND
            delivery.accepted, delivery.leased, delivery.due_at = True, False, router.now
            delivery.save()
            ending.apply([ending.Change(parcel, Status.PROCESSING) for parcel in taken])
            status = Status.PROCESSING.value
            parcels.attach([p._replace(status=status, reason="") for p in taken], delivery.pk)
            return delivery.size
    return 0


def _waiting_rows(listed: Sequence[str]) -> dict[int, Rows]:
    """By account. A provider may list a URL with other escapes than it was sent."""
    urls = set(filter(None, map(http.our_spelling, listed)))
    rows = screening.rows_with(urls)
    respelt = urls - {row.url for row in rows}
    rows += screening.rows_with({each for url in respelt for each in spellings.escapings(url)})
    found: dict[int, Rows] = defaultdict(dict)
    for row in rows:
        if row.status == Status.PENDING:
            found[row.account_id][row.id] = (row.batch_id, row.url)
    return found


def _take(rows: Rows, reached: int, due_by: datetime) -> list[Packed]:
    among, origins = sql.among({origin_of(url) for _, url in rows.values()})
    batch_ids = {batch_id for batch_id, _ in rows.values()}
    # A delivery that the backup has in doubt may have come to nothing, and been sent anew.
    in_doubt = ending.take_back(batch_ids, rows, timezone.now())
    useful, kept = [], []
    for parcel in in_doubt + parcels.take(
        f"batch_id {sql.IN_INTEGERS} AND delivery_id IS NULL AND origin {among}"
        # An import or a crawl makes its batches after it was paid for, perhaps after the restore.
        " AND (since <= %s OR since <= (SELECT b.created_at FROM submissions_batch b"
        "  JOIN accounts_charge c ON c.id = b.charge_id"
        "  WHERE b.id = batch_id AND c.created_at <= %s)) ORDER BY id",
        [sql.integers(batch_ids), origins, due_by, due_by],
    ):
        if engines.less(parcel.owed, reached) == parcel.owed or parcel.action != Action.UPDATE:
            kept.append(parcel)
        else:
            useful.append(parcel)
    taken, others = parcels.part(useful, rows)
    parcels.put_back(kept + others)
    return taken

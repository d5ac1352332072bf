"""Routing lanes. Those with nowhere to go are put to sleep, split or failed here."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import NamedTuple

from django.db import transaction

from accounts.access import blocked_hosts
from core.db import sql
from core.urls import host_of, origin_of
from providers.routing.eligible_providers import as_url, base_among
from providers.routing.router import Route, Router, Unroutable, Wait
from submissions import ending
from submissions.models import Lane, Status
from submissions.ordering import promises
from submissions.queue import drips, parcels
from submissions.queue.dispatch import lanes
from submissions.queue.dispatch.lanes import DueLane, Move, Waiting
from submissions.queue.parcels import Packed

STALLED = "It could not be sent in time, so it was not sent late. Submit it again."
ROWS_AT_ONCE = 10_000
# How long to leave a lane whose parcels someone else has locked.
CONTENDED = timedelta(seconds=0.2)


class Routed(NamedTuple):
    lane: DueLane
    waiting: list[Waiting]
    route: Route

    @property
    def size(self) -> int:
        return sum(parcel.size for parcel in self.waiting)


class _Transfer(NamedTuple):
    """Of a parcel to other lanes, by its rows' paths or for a new promise."""

    source: DueLane
    base_of: Mapping[int, str] | None = None
    promised: int | None = None


class Sorter:
    """One account's lanes in one transaction, which ends with `finish`."""

    def __init__(self, account_id: int, now: datetime) -> None:
        self.account_id, self.now = account_id, now
        self.router = Router(account_id, now)
        self._moves: dict[int, Move] = {}
        self._failing: dict[int, str] = {}
        self._failing_rows = 0
        self._transfers: dict[int, _Transfer] = {}

    def route(self, due: Sequence[DueLane]) -> list[Routed]:
        """Those that can go now. Unless moved again, each joins its provider's line."""
        if not due:
            return []
        heads = lanes.heads(due, self.now)
        self.router.load(host_of(lane.base) for lane in due)
        routed = []
        for lane in due:
            self.move(Move(lane, self.now))
            waiting = heads.get(lane.id)
            if waiting and (route := self._route(lane, waiting)):
                routed.append(Routed(lane, waiting, route))
                place = min(sql.aware(lane.next_at), self.now)
                self.move(Move(lane, place, route.provider_id, detail=lane.detail))
        return routed

    def take(self, wanted: Sequence[tuple[Routed, int]]) -> list[list[Packed]]:
        """Up to so many rows of each lane, which then goes to the back of its line."""
        results = lanes.take([(each.lane, each.waiting, count) for each, count in wanted])
        for (each, count), taken in zip(wanted, results, strict=True):
            again = self.now if taken else self.now + CONTENDED
            detail = each.lane.detail if count < each.size else ""
            self.move(Move(each.lane, again, each.route.provider_id, detail=detail))
        return results

    def move(self, move: Move) -> None:
        self._moves[move.lane.id] = move

    def finish(self) -> None:
        lanes.reschedule(list(self._moves.values()), self.now)
        if self._transfers:
            # After the commit, because whoever holds lanes must not wait for others out of order.
            transaction.on_commit(partial(_transfer_parcels, self._transfers))
        if self._failing:
            # After the commit, because a refund locks accounts, which come before lanes.
            transaction.on_commit(partial(fail_parcels, self._failing))

    def _route(self, lane: DueLane, waiting: list[Waiting]) -> Route | None:
        if blocked := blocked_hosts.current().reason(lane.base):
            self._fail(waiting, blocked)
            return None
        if lane.suspended and self._drips_are_paused:
            return None
        if self._sort_by_path(lane, waiting) or self._promise(lane, waiting):
            return None
        oldest = min(waiting, key=lambda parcel: parcel.since)
        choice = self.router.route(lane.base, lane.action, lane.owed, oldest.since)
        if (expires_at := lanes.expires_at(lane, oldest)) <= self.now:
            stalled = [parcel for parcel in waiting if lanes.expires_at(lane, parcel) <= self.now]
            cause = choice.reason if isinstance(choice, Wait) else ""
            self._fail(stalled, f"{cause} {STALLED}".strip())
        elif isinstance(choice, Route):
            return choice
        elif isinstance(choice, Unroutable):
            refused = [p for p in waiting if p.since <= (choice.queued_by or p.since)]
            self._fail(refused, choice.reason)
        else:
            until = choice.until if choice.reset_at else min(choice.until, expires_at)
            until = max(until, self.now + CONTENDED)
            self.move(
                Move(lane, until, Lane.UNROUTED, choice.reset_at, choice.reason, choice.detail)
            )
        return None

    @cached_property
    def _drips_are_paused(self) -> bool:
        if due := drips.any_due(self.account_id, self.now):
            # After the commit, because parcels come before lanes.
            transaction.on_commit(partial(drips.postpone, self.account_id))
        return due

    def _sort_by_path(self, lane: DueLane, waiting: list[Waiting]) -> bool:
        """Move rows to the lanes of the path prefixes that route apart. Say whether any moved."""
        origin = origin_of(as_url(lane.base))
        bases = self.router.eligible.bases(origin)
        if len(bases) == 1 and lane.base == origin:
            return False
        # Rows were sorted on their way into a path's lane, so only a narrower one draws them out.
        if [base for base in bases if base.startswith(lane.base)] == [lane.base]:
            return False
        chosen = lanes.covering(waiting, ROWS_AT_ONCE)
        urls = parcels.urls_of(parcels.read(f"id {sql.IN_INTEGERS}", [sql.integers(chosen)]))
        base_of = {row: base_among(bases, url) for row, url in urls.items()}
        if set(base_of.values()) <= {lane.base}:
            return False
        self._transfers |= dict.fromkeys(chosen, _Transfer(lane, base_of))
        return True

    def _promise(self, lane: DueLane, waiting: list[Waiting]) -> bool:
        """Name the engines of rows that had no provider, or whose provider had stated none."""
        eligible = self.router.eligible
        promised = (
            eligible.stated(lane.owed) if lane.owed else eligible.promise(lane.base, lane.action)
        )
        if promised == lane.owed:
            return False
        chosen = lanes.covering(waiting, ROWS_AT_ONCE)
        self._transfers |= dict.fromkeys(chosen, _Transfer(lane, promised=promised))
        return True

    def _fail(self, waiting: list[Waiting], reason: str) -> None:
        chosen = lanes.covering(waiting, ROWS_AT_ONCE - self._failing_rows)
        self._failing |= dict.fromkeys(chosen, reason)
        self._failing_rows += sum(parcel.size for parcel in waiting[: len(chosen)])


@transaction.atomic
def _transfer_parcels(transfers: dict[int, _Transfer]) -> None:
    taken = parcels.take_by_id(f"id {sql.IN_INTEGERS} ORDER BY id", [sql.integers(transfers)])
    moving: list[tuple[str, Packed]] = []
    promised_anew = []
    for parcel_id, found in taken.items():
        source, base_of, promised = transfers[parcel_id]
        [parcel] = lanes.excused(source, [found])
        if promised is not None:
            promised_anew.append(parcel := parcel._replace(promised=promised))
        parts = parcels.split(parcel, base_of.__getitem__) if base_of else {source.base: parcel}
        moving += parts.items()
    promises.record(promised_anew)
    for action in sorted({parcel.action for parcel in taken.values()}):
        alike = [(base, parcel) for base, parcel in moving if parcel.action == action]
        parcels.enqueue([parcel for _, parcel in alike], [base for base, _ in alike])


@transaction.atomic
def fail_parcels(reasons: dict[int, str]) -> None:
    taken = parcels.take_by_id(f"id {sql.IN_INTEGERS} ORDER BY id", [sql.integers(reasons)])
    ending.apply([ending.Change(p, Status.FAILED, reasons[key]) for key, p in taken.items()])

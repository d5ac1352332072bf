"""Step 1: lease deliveries, either those that are due again or new ones from the lanes."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

import orjson
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from core import options
from core.db import sql
from core.jobs import heartbeat
from providers.routing import calls
from providers.routing.router import SEND_SHARE_OF_LEASE, Route
from submissions.models import Delivery, Lane
from submissions.queue import backlog, parcels
from submissions.queue.dispatch import lanes, runs
from submissions.queue.dispatch.lanes import DueLane, Move
from submissions.queue.dispatch.sorting import Routed, Sorter
from submissions.queue.parcels import Packed
from submissions.queue.restores import pause
from submissions.reports import history

DUE_AGAIN = -1  # Deliveries to poll or resume are a line too.
MAX_LANES_IN_DELIVERY = 1000
SORTED_AT_ONCE = 250

# The one turn order. The line that was served longest ago goes first, and within each line the
# accounts go round.
_served_at: dict[int, int] = {}
_last_account: dict[int, int] = {}
_ticks = itertools.count(1)
_claiming = threading.Lock()


@dataclass(frozen=True)
class Lease:
    delivery: Delivery
    deadline: float  # For the provider's calls, on `time.monotonic`.
    followers: Sequence[Delivery] = ()  # See `runs`.


def claim() -> Lease | None:
    """None means that nothing can go out now."""
    full: set[int] = set()  # Providers found to have no call to spare.
    while not pause.state().held:
        with _turn_to_claim():
            look = _Look(full)
            if lease := look.through_lines():
                return lease
        if not look.moved_any:
            break
    return None


@contextmanager
def _turn_to_claim() -> Iterator[None]:
    """A process claims on one connection, so the others are free for sending and settling."""
    if not _claiming.acquire(blocking=False):
        sql.release()
        _claiming.acquire()
    try:
        yield
    finally:
        _claiming.release()


def has_room(route: Route, now: datetime, *, for_notice: bool = False) -> bool:
    """Locks the provider, so that the cap holds across workers. Notices get at most half of it."""
    calls.lock_provider(route.provider_id)
    count = "(SELECT count({}) FROM {} AND provider_id = %s AND leased AND due_at > %s)".format
    deliveries, notices = sql.fetch_one(
        f"SELECT {count('*', 'submissions_delivery WHERE NOT follows')},"
        f" {count('DISTINCT lease', 'providers_notice WHERE true')}",
        [route.provider_id, now] * 2,
    )
    if for_notice and 2 * notices >= route.max_in_flight:
        return False
    return bool(deliveries + notices < route.max_in_flight)


class _Look:
    """One transaction for each line, until one gives a lease."""

    def __init__(self, full: set[int]) -> None:
        self.full, self.moved_any = full, False
        self.rate_ends: dict[str, datetime] = {}  # Of the credentials found to have spent theirs.
        self.now, seconds = timezone.now(), options.current().lease_seconds
        self.lease_ends = self.now + timedelta(seconds=seconds)
        self.deadline = time.monotonic() + seconds * SEND_SHARE_OF_LEASE

    def through_lines(self) -> Lease | None:
        delivery_id, account_id = sql.fetch_one(
            "SELECT id, account_id FROM submissions_delivery"
            f" WHERE due_at <= %s AND NOT provider_id {sql.IN_INTEGERS} ORDER BY due_at LIMIT 1",
            [self.now, sql.integers(self.full)],
        ) or (0, 0)
        lines = lanes.lines(self.now) + ([DUE_AGAIN] if delivery_id else [])
        for line in sorted(lines, key=lambda line: _served_at.get(line, 0)):
            if line in self.full:
                continue
            with transaction.atomic():
                # An account's polls make way for the new URLs of others, but not for its own.
                again = line == DUE_AGAIN
                leased = self._lease_again(delivery_id) if again else self._serve(line, account_id)
            if leased:
                _served_at[line] = next(_ticks)
                return Lease(leased[0], self.deadline, leased[1:])
        return None

    def _lease_again(self, delivery_id: int) -> list[Delivery]:
        self.moved_any = True
        due = Delivery.objects.filter(due_at__lte=self.now)
        if (seen := due.filter(pk=delivery_id).first()) is None:
            return []
        if not has_room(route := Route(**seen.route), self.now):
            self.full.add(seen.provider_id)
            return []
        if (first := due.filter(pk=delivery_id).select_for_update(no_key=True).first()) is None:
            return []
        if later := calls.admit_again(route, self.now):
            due.filter(pk=delivery_id).update(leased=False, due_at=later)
            return []
        leased = [first, *self._polled_with(first, route)]
        for part, follows in ((leased[:1], False), (leased[1:], True)):
            Delivery.objects.filter(pk__in=[delivery.pk for delivery in part]).update(
                turn=F("turn") + 1, leased=True, follows=follows, due_at=self.lease_ends
            )
        for delivery in leased:
            delivery.turn, delivery.leased, delivery.due_at = (
                delivery.turn + 1,
                True,
                self.lease_ends,
            )
        heartbeat.record(backlog.ASKED_AGAIN)
        return leased

    def _polled_with(self, first: Delivery, route: Route) -> list[Delivery]:
        """One that has lost its lease goes alone, in case it is what killed its worker."""
        if first.leased or first.size >= runs.MAX_URLS or not (most := runs.followers(route)):
            return []
        due = sql.fetch_all(
            "SELECT id, account_id, provider_id FROM submissions_delivery WHERE due_at <= %s"
            " ORDER BY due_at LIMIT %s",
            [self.now, most * runs.spread(route)],
        )
        owner = (first.account_id, first.provider_id)
        alike = [row[0] for row in due if tuple(row[1:]) == owner and row[0] != first.pk]
        unleased = Delivery.objects.filter(
            pk__in=alike[: len(alike) // runs.spread(route)],
            action=first.action,
            leased=False,
            due_at__lte=self.now,
            size__lte=runs.MAX_URLS // most,
        )
        locked = unleased.select_for_update(no_key=True, skip_locked=True)
        return [other for other in locked if runs.may_follow(Route(**other.route), route)]

    def _serve(self, line: int, passed_over: int) -> list[Delivery]:
        if (lane := lanes.first_after(line, _last_account.get(line, 0), passed_over)) is None:
            return []
        sorter = Sorter(lane.account_id, self.now)
        routed = sorter.route([lane])
        room = self._room(sorter, routed[0]) if routed else 0
        deliveries = self._hand_over(sorter, routed[0], room) if room else []
        if not room and line not in self.full:
            # Its siblings probably cannot go either, and one transaction does for many.
            self.moved_any = True
            _last_account[line] = lane.account_id
            if len(siblings := lanes.siblings(lane, line, SORTED_AT_ONCE)) == SORTED_AT_ONCE:
                self.full.clear()  # Sorting takes a while, in which calls come free.
            for other in sorter.route(siblings):
                if until := self.rate_ends.get(other.route.meter):
                    sorter.move(Move(other.lane, until, detail=other.lane.detail))
        elif room:
            self.moved_any = True
            _last_account[line] = _last_account[routed[0].route.provider_id] = lane.account_id
        sorter.finish()
        return deliveries

    def _room(self, sorter: Sorter, first: Routed) -> int:
        """How many URLs the route takes now."""
        lane, route = first.lane, first.route
        room = calls.admit(route, self.now) if has_room(route, self.now) else None
        if isinstance(room, int):
            return room
        if room and route.credential_id:  # One customer's rate holds up no other's.
            self.rate_ends[route.meter] = room
            sorter.move(Move(lane, room, detail=lane.detail))
            return 0
        if room:  # The end of the rate may still be open to the next account.
            _last_account[route.provider_id] = lane.account_id
        self.full.add(route.provider_id)
        return 0

    def _hand_over(self, sorter: Sorter, first: Routed, room: int) -> list[Delivery]:
        route, wanted = first.route, [(first, min(room, first.size))]
        if route.one_origin:
            wanted += self._followers(sorter, first)
        else:
            wanted += self._top_up(sorter, first, room - first.size)
        taken = list(zip((each for each, _ in wanted), sorter.take(wanted), strict=True))
        if not route.one_origin:
            taken = [(first, [parcel for _, packed in taken for parcel in packed])]
        if not (taken := [(each, packed) for each, packed in taken if packed]):
            return []
        deliveries = [self._delivery(*load, follows=n > 0) for n, load in enumerate(taken)]
        calls.spend(route, deliveries[0].size, self.now)
        Delivery.objects.bulk_create(deliveries)
        parcels.attach_each(
            {delivery.pk: packed for delivery, (_, packed) in zip(deliveries, taken, strict=True)}
        )
        return deliveries

    def _followers(self, sorter: Sorter, first: Routed) -> list[tuple[Routed, int]]:
        route, room = first.route, runs.MAX_URLS - first.size
        if room <= 0 or not (most := runs.followers(route)):
            return []
        due = lanes.count_beside(first.lane, route.provider_id, most * runs.spread(route))
        wanted = []
        for other in self._beside(sorter, first, due // runs.spread(route)):
            if runs.may_follow(other.route, route) and other.size <= min(room, route.max_urls):
                wanted.append((other, other.size))
                room -= other.size
        return wanted

    def _top_up(self, sorter: Sorter, first: Routed, room: int) -> list[tuple[Routed, int]]:
        """A provider that takes mixed origins gets the account's other lanes in the same call."""
        wanted = []
        for other in self._beside(sorter, first, min(room, MAX_LANES_IN_DELIVERY)):
            if room > 0 and other.route == first.route:
                wanted.append((other, min(room, other.size)))
                room -= other.size
        return wanted

    def _beside(self, sorter: Sorter, first: Routed, limit: int) -> list[Routed]:
        siblings: list[DueLane] = []
        for line in (first.route.provider_id, Lane.UNROUTED):
            if len(siblings) < limit:
                siblings += lanes.siblings(first.lane, line, limit - len(siblings))
        return [each for each in sorter.route(siblings) if each.lane.action == first.lane.action]

    def _delivery(self, source: Routed, packed: list[Packed], follows: bool) -> Delivery:
        delivery = new_delivery(source.route, source.lane.action, packed, self.now)
        delivery.follows, delivery.waited = follows, source.lane.detail
        delivery.due_at = self.lease_ends
        return delivery


def new_delivery(route: Route, action: str, packed: list[Packed], now: datetime) -> Delivery:
    """Not saved yet."""
    ids = [parcel.ids for parcel in packed]
    return Delivery(
        account_id=route.account_id,
        provider_id=route.provider_id,
        route=vars(route),
        action=action,
        size=sum(map(len, ids)),
        follows=False,
        row_ids=orjson.dumps(history.pack(ids)).decode(),
        first_id=min(each[0] for each in ids),
        last_id=max(each[-1] for each in ids),
        answers="[]",
        created_at=now,
    )

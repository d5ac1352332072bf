"""Step 1: lease a delivery, either one that is due again or a new one from the lanes."""

import time
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import cycle

from django.db import transaction
from django.utils import timezone

from core import options, sql
from core.urls import host_of, origin_of
from providers import calls
from providers.reach import base_among
from providers.routing import SEND_SHARE_OF_LEASE, Route, Router, Unroutable, Wait
from submissions import drips, ending, parcels
from submissions.dispatch import lanes
from submissions.dispatch.lanes import DueLane, Waiting
from submissions.models import Delivery, Status
from submissions.parcels import Packed

STALLED = "It could not be sent in time, so it was not sent late. Submit it again."
MAX_LANES_IN_DELIVERY = 1000
SORTED_AT_ONCE = 10_000
# How long to leave a lane whose parcels someone else has locked.
CONTENDED = timedelta(seconds=0.2)
# Every other poll makes way, or one account's polls would keep other accounts' new URLs waiting.
_makes_way = cycle((True, False))


@dataclass(frozen=True)
class Lease:
    delivery: Delivery
    deadline: float  # For the provider's calls, on `time.monotonic`.


def claim() -> Lease | None:
    """None means that nothing can go out now."""
    busy: set[int] = set()  # Providers found to have all their calls in flight.
    while True:
        now, started = timezone.now(), time.monotonic()
        seconds = options.current().lease_seconds
        lease_ends = now + timedelta(seconds=seconds)
        if due := _due_delivery(now, busy):
            delivery_id, account_id = due
            makes_way = next(_makes_way)
            delivery = _serve_another(account_id, now, lease_ends, busy) if makes_way else None
            delivery = delivery or _lease_again(delivery_id, now, lease_ends, busy)
        elif lanes.any_due(now):  # Outside a transaction, so an idle SQLite takes no lock.
            with transaction.atomic():
                if (lane := lanes.next_in_turn(now, busy)) is None:
                    return None
                delivery = _serve(lane, now, lease_ends, busy)
        else:
            return None
        if delivery:
            return Lease(delivery, started + seconds * SEND_SHARE_OF_LEASE)


def _due_delivery(now: datetime, busy: set[int]) -> tuple[int, int] | None:
    """Its id, and its account's."""
    row = sql.fetch_one(
        "SELECT id, account_id FROM submissions_delivery"
        f" WHERE due_at <= %s AND NOT provider_id {sql.IN_INTEGERS} ORDER BY due_at LIMIT 1",
        [now, sql.integers(busy)],
    )
    return (row[0], row[1]) if row else None


@transaction.atomic
def _serve_another(
    account_id: int, now: datetime, lease_ends: datetime, busy: set[int]
) -> Delivery | None:
    lane = lanes.next_in_turn(now, busy, passed_over=account_id)
    return _serve(lane, now, lease_ends, busy) if lane else None


@transaction.atomic
def _lease_again(
    delivery_id: int, now: datetime, lease_ends: datetime, busy: set[int]
) -> Delivery | None:
    due = Delivery.objects.filter(pk=delivery_id, due_at__lte=now)
    if (seen := due.first()) is None:
        return None
    if not has_room(route := Route(**seen.route), now):
        busy.add(seen.provider_id)
        return None
    if (delivery := due.select_for_update(no_key=True).first()) is None:
        return None
    if later := calls.admit_again(route, now):
        due.update(leased=False, due_at=later)
        return None
    delivery.turn, delivery.leased, delivery.due_at = delivery.turn + 1, True, lease_ends
    delivery.save(update_fields=["turn", "leased", "due_at"])
    return delivery


def has_room(route: Route, now: datetime, *, for_notice: bool = False) -> bool:
    """Locks the provider, so that the cap holds across workers. Notices get at most half of it."""
    calls.lock_provider(route.provider_id)
    count = "(SELECT count(*) FROM {} WHERE provider_id = %s AND leased AND due_at > %s)".format
    deliveries, notices = sql.fetch_one(
        f"SELECT {count('submissions_delivery')}, {count('providers_notice')}",
        [route.provider_id, now] * 2,
    )
    if for_notice and 2 * notices >= route.max_in_flight:
        return False
    return bool(deliveries + notices < route.max_in_flight)


def _serve(lane: DueLane, now: datetime, lease_ends: datetime, busy: set[int]) -> Delivery | None:
    router = Router(lane.account_id, now)
    route, waiting = _route(lane, router, now)
    if route is None or not (room := _room(lane, route, now, busy)):
        return None
    taken = lanes.take(lane, waiting, room)
    lanes.reschedule(lane, now if taken else now + CONTENDED)
    if not route.one_origin:
        taken += _top_up(lane, router, route, room - _size(taken), now)
    if not taken:
        return None
    calls.spend(route, _size(taken), now)
    delivery = Delivery.objects.create(
        account_id=lane.account_id,
        provider_id=route.provider_id,
        route=asdict(route),
        action=lane.action,
        size=_size(taken),
        due_at=lease_ends,
        created_at=now,
    )
    parcels.attach(taken, delivery.pk)
    return delivery


def _room(lane: DueLane, route: Route, now: datetime, busy: set[int]) -> int:
    """How many URLs the route takes now. If none, the lane is left to wait."""
    room = None
    if has_room(route, now):
        lanes.leave_line(lane)
        room = calls.admit(route, now)
    else:
        lanes.join_line(route.provider_id, lane.account_id)
    if isinstance(room, int):
        return room
    if room and route.credential_id:  # One customer's rate holds up no other's.
        lanes.reschedule(lane, room)
    else:
        busy.add(route.provider_id)
        lanes.mark_busy(lane, route.provider_id)
    return 0


def _top_up(first: DueLane, router: Router, route: Route, room: int, now: datetime) -> list[Packed]:
    """A provider that takes mixed origins gets the account's other lanes in the same call."""
    taken: list[Packed] = []
    siblings = lanes.siblings(first, now, min(room, MAX_LANES_IN_DELIVERY))
    router.load(host_of(lane.base) for lane in siblings)
    for lane in siblings:
        if room <= 0:
            break
        other, waiting = _route(lane, router, now)
        if other == route:
            more = lanes.take(lane, waiting, room)
            lanes.reschedule(lane, now)
            room -= _size(more)
            taken += more
    return taken


def _route(lane: DueLane, router: Router, now: datetime) -> tuple[Route | None, list[Waiting]]:
    """Where the lane's head can go now. A lane with nowhere to go is dealt with here."""
    waiting = lanes.head(lane, now)
    if not waiting:
        lanes.reschedule(lane, now)
    elif lane.suspended and drips.any_due(lane.account_id, now):
        # After the commit, because parcels come before lanes.
        transaction.on_commit(partial(drips.postpone, lane.account_id))
    elif not _sort_by_path(lane, waiting, router, now):
        choice = router.route(lane.base, lane.action, min(parcel.since for parcel in waiting))
        if stalled := [parcel for parcel in waiting if lanes.expires_at(lane, parcel) <= now]:
            cause = choice.reason if isinstance(choice, Wait) else ""
            _fail(lane, stalled, f"{cause} {STALLED}".strip(), now)
        elif isinstance(choice, Route):
            return choice, waiting
        elif isinstance(choice, Unroutable):
            refused = [p for p in waiting if p.since <= (choice.queued_by or p.since)]
            _fail(lane, refused, choice.reason, now)
        else:
            ends = [] if choice.reset_at else [lanes.expires_at(lane, p) for p in waiting]
            until = max(min([choice.until, *ends]), now + CONTENDED)
            lanes.reschedule(lane, until, excused_until=choice.reset_at)
    return None, waiting


def _sort_by_path(lane: DueLane, waiting: list[Waiting], router: Router, now: datetime) -> bool:
    """Move rows to the lanes of the path prefixes that route apart. Say whether any moved."""
    origin = origin_of(f"{lane.base}/")
    bases = router.reach.bases(origin)
    if len(bases) == 1 and lane.base == origin:
        return False
    # Rows were sorted on their way into a path's lane, so only a narrower path can draw them out.
    if [base for base in bases if base.startswith(lane.base)] == [lane.base]:
        return False
    chosen = sql.integers(lanes.covering(waiting, SORTED_AT_ONCE))
    urls = parcels.urls_of(parcels.read(f"id {sql.IN_INTEGERS}", [chosen]))
    base_of = {row: base_among(bases, url) for row, url in urls.items()}
    if set(base_of.values()) <= {lane.base}:
        return False
    taken = lanes.excused(lane, parcels.take(f"id {sql.IN_INTEGERS}", [chosen], wait=False))
    parts = [
        part for parcel in taken for part in parcels.split(parcel, base_of.__getitem__).items()
    ]
    parcels.enqueue([parcel for _, parcel in parts], [base for base, _ in parts])
    lanes.reschedule(lane, now if taken else now + CONTENDED)
    return True


def _fail(lane: DueLane, waiting: list[Waiting], reason: str, now: datetime) -> None:
    # After the commit, because a refund locks accounts, which come before lanes.
    ids = lanes.covering(waiting, SORTED_AT_ONCE)
    transaction.on_commit(partial(_fail_parcels, ids, reason))
    lanes.reschedule(lane, now)


@transaction.atomic
def _fail_parcels(ids: list[int], reason: str) -> None:
    taken = parcels.take(f"id {sql.IN_INTEGERS} ORDER BY id", [sql.integers(ids)])
    ending.apply([ending.Change(parcel, Status.FAILED, reason) for parcel in taken])


def _size(taken: list[Packed]) -> int:
    return sum(len(parcel.ids) for parcel in taken)

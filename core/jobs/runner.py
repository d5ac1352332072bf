"""Runs every kind of leased work, with turns between tenants.

A wake-up makes the runner look at what is due, and start a thread for each turn that has room. A
turn works through the jobs of one line, and ends early when others wait for its thread.
"""

import itertools
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from django.db import connection, transaction
from django.db.models import BigIntegerField, Count, Expression, F, Max, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from core import options
from core.jobs import tasks
from core.jobs.leases import Interrupted, Lease, LeaseLost, Row
from core.jobs.shares import Shares

logger = logging.getLogger(__name__)

KINDS: dict[str, "Kind[Any]"] = {}


class Line(NamedTuple):
    """Jobs that are taken in the order in which they fell due. A tenant's lines take turns too."""

    tenant: int
    key: int


@dataclass(eq=False)
class Kind(Generic[Row]):
    """`work` is given a lease on jobs from `rows`, and ends by releasing or deleting them.

    Work that can take long asks `lease.over()` wherever it could stop, and then stores its place.
    """

    name: str
    rows: Callable[[], QuerySet[Row]]
    work: Callable[[Lease[Row]], object]
    threads: int  # In one worker.
    share: int  # Of those threads, for one tenant.
    account: str | None = "account"  # The way from a row to its account. None: the operator's.
    line: str | None = None  # The field that makes a line, if that is not the account.
    width: int | Expression | None = None  # Threads for one line, if fewer than the share.
    clock: str = "due_at"
    batch: int = 1  # Jobs in one lease.
    on_claim: Mapping[str, Any] = field(default_factory=dict)  # Stored with the lease.
    least_lease_seconds: float = 0  # For work that cannot stop to renew its lease.
    turn_seconds: float = 1  # After this, a slice is over as soon as others wait.
    slice_seconds: float = 300  # After this, it is over anyway.

    def __post_init__(self) -> None:
        self.turns = _Turns(self)

    def register(self, queue: tasks.Queue, *, every: float) -> None:
        KINDS[self.name] = self
        tasks.register(self.name, self.turns.start, queue=queue, every=every, at_once=3)

    def due(self) -> QuerySet[Row]:
        return self.rows().filter(**{f"{self.clock}__lte": timezone.now()})

    def claim(self, *conditions: Q, **filters: Any) -> Lease[Row] | None:
        """The jobs that have been due for longest."""
        due = self.due().filter(*conditions, **filters).order_by(self.clock, "pk")
        with transaction.atomic():
            locked = due.select_for_update(no_key=True, skip_locked=True, of=["self"])
            if not (jobs := list(locked[: self.batch])):
                return None
            lease = Lease(jobs, self.clock, self.least_lease_seconds).take(**self.on_claim)
        ends = time.monotonic() + self.slice_seconds
        lease.over = lambda: tasks.stopping.is_set() or time.monotonic() >= ends
        return lease

    def run(self, lease: Lease[Row]) -> None:
        with suppress(LeaseLost):
            try:
                self.work(lease)
            except Interrupted:
                lease.release()
            except LeaseLost:
                raise
            except Exception:
                logger.exception("%s failed on job %s, which is tried again", self, lease.job.pk)
                lease.release(max(1, options.current().retry_seconds, self.least_lease_seconds))

    def run_due(self) -> None:
        """Do all that is due in the caller's own thread, line by line."""
        worked = True
        while worked:
            worked = False
            for line in self.lines():
                if not tasks.stopping.is_set() and (lease := self.claim_in(line)):
                    self.run(lease)
                    worked = True

    def lines(self) -> dict[Line, tuple[int, int]]:
        """Those with jobs due: how many claims they have work for, and their width.

        It only reads, so an idle worker takes no turn at writing.
        """
        if not (due := self.due()).exists():  # As most often, and at half the cost.
            return {}
        nobody = Value(0, BigIntegerField())
        tenant = (
            Coalesce(f"{self.account}__reseller", self.account, output_field=BigIntegerField())
            if self.account
            else nobody
        )
        key = F(name) if (name := self.line or self.account) else nobody
        width = self.width if isinstance(self.width, Expression) else self.width or self.share
        groups = due.order_by().values(of_tenant=tenant, of_line=key)
        return {
            Line(group["of_tenant"], group["of_line"]): (
                -(-group["jobs"] // self.batch),
                group["width"],
            )
            for group in groups.annotate(jobs=Count("*"), width=Max(width))
            if group["jobs"]
        }

    def claim_in(self, line: Line) -> Lease[Row] | None:
        name = self.line or self.account
        return self.claim(Q((name, line.key))) if name else self.claim()

    def __str__(self) -> str:
        return self.name


class _Turns:
    """The threads that one process has for a kind."""

    def __init__(self, kind: Kind[Any]) -> None:
        self.kind = kind
        self.shares = Shares(kind.threads, kind.share)
        self.running: Counter[Line] = Counter()
        self.waiting: set[int] = set()  # Tenants for whose jobs the last look found no room.
        self.left_some = False
        self.served: dict[Line | int, int] = {}
        self.serial = itertools.count(1)
        self.looking, self.next_to_look = threading.Lock(), threading.Lock()
        self.counts = threading.Condition()

    def start(self) -> None:
        """Start every turn that has room. This does not wait for them.

        One caller looks, one waits to, and the rest go: the one that waits looks later than they.
        """
        if not self.next_to_look.acquire(blocking=False):
            return
        with self.looking:
            self.next_to_look.release()
            lines = self.kind.lines()
            left = {line: claims for line, (claims, _) in lines.items()}
            in_sight = {*lines, *(line.tenant for line in lines)}
            self.served = {key: turn for key, turn in self.served.items() if key in in_sight}
            claimed: tuple[Line, Lease[Any]] | None = None
            while True:
                # In one step, so that a turn knows from its first job on who waits for its thread.
                with self.counts:
                    if claimed:
                        self._begin(*claimed)
                    wanting = [n for n in left if left[n] and self.running[n] < lines[n][1]]
                    ready = [line for line in wanting if self.shares.has_room(line.tenant)]
                    self.waiting = {n.tenant for n in wanting} - {n.tenant for n in ready}
                    if not ready or tasks.stopping.is_set():
                        self.left_some = any(left.values())
                        return
                    line = min(ready, key=self._precedence)
                lease = self.kind.claim_in(line)
                claimed = (line, lease) if lease else None
                left[line] = left[line] - 1 if lease else 0

    def finish(self) -> None:
        with self.counts:
            self.counts.wait_for(lambda: not self.shares.total)

    def _precedence(self, line: Line) -> tuple[int, ...]:
        """Whoever has the fewest threads, and then whoever was served longest ago."""
        tenant = self.shares.held[line.tenant], self.served.get(line.tenant, 0)
        return *tenant, self.running[line], self.served.get(line, 0), line.key

    def _begin(self, line: Line, lease: Lease[Any]) -> None:
        self.served[line] = self.served[line.tenant] = next(self.serial)
        turn = threading.Thread(target=self._take_turn, args=(line, lease), name=self.kind.name)
        turn.start()
        self.shares.take(line.tenant)
        self.running[line] += 1

    def _take_turn(self, line: Line, first: Lease[Any]) -> None:
        ends = time.monotonic() + self.kind.turn_seconds

        def must_make_way() -> bool:
            if time.monotonic() < ends:
                return False
            with self.counts:
                return any(self.shares.is_ahead_of(line.tenant, waiter) for waiter in self.waiting)

        try:
            try:
                lease: Lease[Any] | None = first
                while lease:
                    lease.over = _either(lease.over, must_make_way)
                    self.kind.run(lease)
                    if tasks.stopping.is_set() or must_make_way():
                        break
                    lease = self.kind.claim_in(line)
            finally:
                with self.counts:
                    self.shares.give_back(line.tenant)
                    self.running -= Counter([line])
                    self.counts.notify_all()
            if lease or self.left_some:
                self.start()
        except Exception:
            logger.exception("A turn of %s failed", self.kind)
        finally:
            connection.close()


def _either(first: Callable[[], bool], second: Callable[[], bool]) -> Callable[[], bool]:
    return lambda: first() or second()


def finish_turns() -> None:
    """Wait for every turn in this process, as a worker does before it exits."""
    for kind in KINDS.values():
        kind.turns.finish()

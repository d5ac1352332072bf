"""Whether a URL is in the index. This is apart from its submission, and outlives the purge."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple, Protocol

from django.db import transaction
from django.utils import timezone
from xxhash import xxh3_64_intdigest

from accounts.free_allowance import storage
from core import options
from core.db import paging, sql
from core.text import printable
from core.urls import host_of
from sites.models import IndexDay, IndexedHost, IndexRecord, IndexState

ASKED_FOR = datetime.fromtimestamp(0, UTC)  # As a due time, it goes before all scheduled ones.
# The days to the next inspection of a page that is not in the index yet; after these, none.
RECHECK_DAYS = (2, 3, 7, 14, 30, 30)
INDEXED_RECHECK = timedelta(days=30)
RECORD_BYTES = 200  # Besides its URL.
_COUNTS = ", ".join(f'"{state}"' for state in IndexState.values)
_STATES = {True: IndexState.INDEXED, False: IndexState.NOT_INDEXED, None: IndexState.UNKNOWN}


class Finding(Protocol):
    """What an engine or a provider says of a URL."""

    @property
    def indexed(self) -> bool | None: ...

    @property
    def reason(self) -> str: ...


class Status(NamedTuple):
    status: str = IndexState.UNKNOWN.value
    reason: str = ""
    checked_at: datetime | None = None

    def as_json(self) -> dict[str, Any]:
        return {"status": self.status, "reason": self.reason or None, "checked_at": self.checked_at}


class Record(NamedTuple):
    known: Status = Status()
    checks: int = 0
    due_at: datetime | None = None


def in_order(pages: Sequence[tuple[int, str]]) -> list[Status]:
    """The status for each pair of account and URL."""
    records, blank = _read(pages), Record()
    return [records.get(page, blank).known for page in pages]


def indexed_among(account_id: int, urls: Iterable[str]) -> list[str]:
    records = _read((account_id, url) for url in urls)
    return [url for (_, url), r in records.items() if r.known.status == IndexState.INDEXED]


def schedule(account_id: int, urls: Collection[str]) -> None:
    """The URLs have been submitted: inspect them once the engine has had time."""
    due_at = timezone.now() + timedelta(hours=options.current().index_check_hours)
    with _writing(account_id, urls) as records:
        for url in urls:
            old = records.get(url, Record())
            records[url] = Record(old.known, 0, min(due_at, old.due_at or due_at))


def ask_for(account_id: int, urls: Collection[str]) -> None:
    """A page that was never submitted gets a record that no credit has paid for."""
    with _writing(account_id, urls) as records:
        if size := sum(RECORD_BYTES + len(url) for url in urls if url not in records):
            storage.require(account_id, size)
            storage.keep(account_id, size)
        for url in urls:
            old = records.get(url, Record())
            records[url] = Record(
                old.known if old.known.checked_at else Status(), old.checks, ASKED_FOR
            )


def forget(account_id: int, urls: Collection[str]) -> None:
    """After a removal notice, what was known no longer holds."""
    recorded = [url for _, url in _read((account_id, url) for url in urls)]
    with _writing(account_id, recorded) as records:
        records.update(dict.fromkeys(recorded, Record()))


def drop_inspections(account_id: int, urls: Collection[str], reason: str) -> None:
    """`reason` shows for the pages of which nothing is known."""
    with _writing(account_id, urls) as records:
        for url, old in records.items():
            known = old.known if old.known.checked_at else Status(reason=reason)
            records[url] = Record(known, old.checks)


def store_inspections(account_id: int, findings: Mapping[str, Finding]) -> None:
    now = timezone.now()
    with _writing(account_id, findings) as records:
        for url, finding in findings.items():
            checks = records.get(url, Record()).checks
            due_at = now + INDEXED_RECHECK if finding.indexed else None
            if not finding.indexed and checks < len(RECHECK_DAYS):
                due_at = now + timedelta(days=RECHECK_DAYS[checks])
            records[url] = Record(_status(finding, now), checks + (not finding.indexed), due_at)


def store_report(account_id: int, findings: Mapping[str, Finding]) -> None:
    """The engine's own word, while it is being kept fresh, counts for more than a provider's."""
    now = timezone.now()
    with _writing(account_id, findings) as records:
        for url, finding in findings.items():
            old = records.get(url, Record())
            if not (old.due_at and old.known.checked_at):
                records[url] = old._replace(known=_status(finding, now))


def pages(account_id: int, host: str, status: str | None) -> paging.Fetch[IndexRecord]:
    found = IndexedHost.objects.filter(account_id=account_id, host=host).first()
    records = paging.owned_by(IndexRecord.objects.all(), "host", found.pk if found else 0)
    return paging.merged(*(records.filter(status=s) for s in IndexState if status in (None, s)))


def history(account_id: int, host: str, days: int) -> list[tuple[date, int, int, int]]:
    """How many pages were indexed, not indexed and unknown at the end of each recent day."""
    first = timezone.now().date() - timedelta(days=days - 1)
    stored = IndexDay.objects.filter(host__account_id=account_id, host__host=host)
    rows = stored.values_list("day", *IndexState.values)
    changes = {day: counts for day, *counts in rows.filter(day__gte=first)}
    _, *counts = rows.filter(day__lt=first).order_by("-day").first() or (None, 0, 0, 0)
    series = []
    for day in (first + timedelta(days=number) for number in range(days)):
        counts = changes.get(day, counts)
        series.append((day, counts[0], counts[1], counts[2]))
    return series


def _status(finding: Finding, now: datetime) -> Status:
    return Status(_STATES[finding.indexed].value, printable(finding.reason), now)


def _digest(account_id: int, url: str) -> int:
    return xxh3_64_intdigest(url.encode(), seed=account_id) >> 1


def _read(pages: Iterable[tuple[int, str]]) -> dict[tuple[int, str], Record]:
    if not (wanted := set(pages)):
        return {}
    rows = sql.fetch_all(
        "SELECT account_id, url, status, reason, checked_at, checks, due_at"
        f" FROM providers_indexrecord WHERE digest {sql.IN_INTEGERS}",
        [sql.integers(_digest(*page) for page in wanted)],
    )
    return {
        (account_id, url): Record(
            Status(status, reason, checked_at and sql.aware(checked_at)),
            checks,
            due_at and sql.aware(due_at),
        )
        for account_id, url, status, reason, checked_at, checks, due_at in rows
        if (account_id, url) in wanted
    }


@contextmanager
def _writing(account_id: int, urls: Collection[str]) -> Iterator[dict[str, Record]]:
    """The stored records of these URLs, to change or add to. Their hosts' counts follow."""
    with transaction.atomic():
        hosts = _lock_hosts(account_id, sorted(set(map(host_of, urls))))
        before = {url: record for (_, url), record in _read((account_id, u) for u in urls).items()}
        records = dict(before)
        yield records
        if changed := {url: r for url, r in records.items() if r != before.get(url)}:
            _store(account_id, changed, hosts)
            moves: dict[int, Counter[str]] = defaultdict(Counter)
            for url, record in changed.items():
                move = moves[hosts[host_of(url)]]
                move[record.known.status] += 1
                if url in before:
                    move[before[url].known.status] -= 1
            _count(moves)


def _lock_hosts(account_id: int, names: list[str]) -> dict[str, int]:
    table, values = sql.table(host=("text", names))
    return dict(
        sql.fetch_all(
            f"INSERT INTO providers_indexedhost (account_id, host, {_COUNTS})"
            f" SELECT %s, host, 0, 0, 0 FROM {table} AS t WHERE true"
            " ON CONFLICT (account_id, host) DO UPDATE SET host = excluded.host RETURNING host, id",
            [account_id, *values],
        )
    )


def _store(account_id: int, records: dict[str, Record], hosts: dict[str, int]) -> None:
    known = [record.known for record in records.values()]
    table, values = sql.table(
        host_id=("bigint", [hosts[host_of(url)] for url in records]),
        url=("text", list(records)),
        digest=("bigint", [_digest(account_id, url) for url in records]),
        status=("text", [item.status for item in known]),
        reason=("text", [item.reason for item in known]),
        checked_at=("timestamptz", [item.checked_at for item in known]),
        checks=("bigint", [record.checks for record in records.values()]),
        due_at=("timestamptz", [record.due_at for record in records.values()]),
    )
    changing = ("status", "reason", "checked_at", "checks", "due_at")
    listed = ", ".join(("host_id", "url", "digest", *changing))
    sql.execute(
        f"INSERT INTO providers_indexrecord (account_id, {listed})"
        f" SELECT %s, {listed} FROM {table} AS t WHERE true ON CONFLICT (digest, account_id)"
        f" DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in changing)}",
        [account_id, *values],
    )


def _count(moves: dict[int, Counter[str]]) -> None:
    table, values = sql.table(
        host_id=("bigint", list(moves)),
        **{f"by_{s}": ("bigint", [move[s] for move in moves.values()]) for s in IndexState.values},
    )
    sums = ", ".join(f'"{state}" = "{state}" + by_{state}' for state in IndexState.values)
    sql.execute(
        f"UPDATE providers_indexedhost SET {sums}, next_at = (SELECT min(due_at)"
        " FROM providers_indexrecord r WHERE r.host_id = t.host_id AND due_at IS NOT NULL)"
        f" FROM {table} AS t WHERE id = t.host_id",
        values,
    )
    copies = ", ".join(f'"{state}" = excluded."{state}"' for state in IndexState.values)
    sql.execute(
        f"INSERT INTO providers_indexday (host_id, day, {_COUNTS}) SELECT id, %s, {_COUNTS}"
        f" FROM providers_indexedhost WHERE id {sql.IN_INTEGERS}"
        f" ON CONFLICT (host_id, day) DO UPDATE SET {copies}",
        [timezone.now().date(), sql.integers(moves)],
    )

"""Reading and writing a standing order's URLs in bulk, with its counters kept in step.

Whoever writes holds the watch's lock.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from operator import attrgetter
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone
from xxhash import xxh3_64_intdigest

from core.db import sql
from core.db.fields import to_seconds
from watches.models import Stage, Watch, WatchedUrl

AT_ONCE = 1000
# Between the tries of a URL that could not be sent. A failure costs nothing, so the last repeats.
GAPS = tuple(timedelta(hours=hours) for hours in (0.25, 1, 6, 24, 72))

_NUMBERS = ("url_hash", "current_until", "passed", "waiting", "stage", "rank", "tries")
_REFERENCES = ("looked_in", "submission")
_SECONDS = ("look_at", "not_before")
_TEXTS = ("url", "note")
_COLUMNS = (*_NUMBERS, *_REFERENCES, *_SECONDS, *_TEXTS, "waiting_since", "dated")
_values = attrgetter(*_COLUMNS)


def url_hash(url: str) -> int:
    return xxh3_64_intdigest(url.encode()) >> 1


def at(watch: Watch, *stages: Stage) -> QuerySet[WatchedUrl]:
    return WatchedUrl.objects.filter(watch=watch.pk or 0, waiting__isnull=False, stage__in=stages)


def held(watch: Watch) -> QuerySet[WatchedUrl]:
    return at(watch, *(stage for stage in Stage if stage <= Stage.FAILED))


def pieces(rows: QuerySet[WatchedUrl]) -> Iterator[list[str]]:
    """The URLs of waiting rows. Each piece is read when the one before has been dealt with."""
    after = 0
    while piece := dict(
        rows.filter(pk__gt=after).order_by("pk").values_list("pk", "url")[:AT_ONCE]
    ):
        yield list(piece.values())
        after = max(piece)


def read(watch: Watch, urls: Collection[str]) -> dict[str, WatchedUrl]:
    by_hash = {url_hash(url): url for url in urls}
    probes, values = sql.table(url_hash=("bigint", list(by_hash)))
    # One probe a URL, whatever the planner believes of a table that has just grown.
    ids = sql.in_subquery(
        "SELECT (SELECT id FROM imports_watchedurl WHERE watch_id = %s AND url_hash = t.url_hash)"
        f" FROM {probes} AS t"
    )
    statement = f"SELECT * FROM imports_watchedurl WHERE id {ids}"
    rows = WatchedUrl.objects.raw(statement, [watch.pk, *values]) if urls else ()
    return {by_hash[row.url_hash]: row for row in rows}


class Entries(dict[str, WatchedUrl]):
    def of(self, url: str) -> WatchedUrl:
        """A new one if there is none. Like an entry with no date, it is current until now."""
        if url not in self:
            now = int(timezone.now().timestamp())
            self[url] = WatchedUrl(url_hash=url_hash(url), current_until=now, url=url)
        return self[url]


@contextmanager
def editing(watch: Watch, urls: Collection[str]) -> Iterator[Entries]:
    """The stored rows of these URLs, to change. Others of these URLs can be added."""
    entries = Entries(read(watch, urls))
    before = {url: _values(entry) for url, entry in entries.items()}
    old = _totals(entries.values())
    for url, entry in entries.items():
        entry.url = url
    yield entries
    idle = []
    for url, entry in list(entries.items()):
        if not (entry.waiting or entry.look_at):
            entry.url = ""
            if watch.site_id and entry.passed is None:
                idle.append(entries.pop(url).pk)
    if idle := list(filter(None, idle)):
        sql.write(
            f"DELETE FROM imports_watchedurl WHERE id {sql.IN_INTEGERS}", [sql.integers(idle)]
        )
    _store(watch, [entry for url, entry in entries.items() if _values(entry) != before.get(url)])
    count(watch, **{name: new - old[name] for name, new in _totals(entries.values()).items()})


def count(watch: Watch, **changes: int) -> None:
    if changes := {name: change for name, change in changes.items() if change}:
        Watch.objects.filter(pk=watch.pk).update(**{n: F(n) + by for n, by in changes.items()})
        for name, change in changes.items():
            setattr(watch, name, getattr(watch, name) + change)


def clear(entry: WatchedUrl) -> None:
    """It waits no longer."""
    entry.waiting = entry.waiting_since = entry.looked_in = None
    entry.rank = entry.tries = 0
    put(entry, Stage.READY)


def put(entry: WatchedUrl, stage: Stage, note: str = "") -> None:
    entry.stage, entry.note, entry.not_before, entry.submission = stage.value, note, None, None


def delay(entry: WatchedUrl, note: str, stage: Stage = Stage.DELAYED) -> None:
    put(entry, stage, note)
    entry.not_before = timezone.now() + GAPS[entry.tries]
    entry.tries = min(entry.tries + 1, len(GAPS) - 1)


def _totals(entries: Collection[WatchedUrl]) -> dict[str, int]:
    return {
        "known": len(entries),
        "held": sum(entry.is_held for entry in entries),
        "held_bytes": sum(len(entry.url) for entry in entries),
    }


def _store(watch: Watch, entries: Sequence[WatchedUrl]) -> None:
    if not entries:
        return

    def column(name: str) -> Iterable[Any]:
        return map(attrgetter(name), entries)

    table, values = sql.table(
        **{name: ("bigint", list(column(name))) for name in (*_NUMBERS, *_REFERENCES)},
        **{name: ("bigint", list(map(to_seconds, column(name)))) for name in _SECONDS},
        **{name: ("text", list(column(name))) for name in _TEXTS},
        waiting_since=("timestamptz", list(column("waiting_since"))),
        dated=("bigint", list(map(int, column("dated")))),
    )
    listed = ", ".join(_COLUMNS)
    sql.write(
        f"INSERT INTO imports_watchedurl (watch_id, {listed}) SELECT %s, {listed} = 1"
        f" FROM {table} AS t WHERE true ORDER BY position ON CONFLICT (watch_id, url_hash)"
        f" DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _COLUMNS[1:])}",
        [watch.pk, *values],
    )

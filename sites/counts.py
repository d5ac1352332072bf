"""Keeps the counts of groups, hosts and days in step with their pages, under the hosts' locks."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from django.utils import timezone

from core.db import sql
from core.db.fields import from_seconds
from sites.models import IndexState, Page
from sites.page_rows import Edit
from sites.verdicts import HOLDING

_STATES = tuple(IndexState.values)
COUNTS = (*_STATES, *(f"indexable_{state}" for state in _STATES))
_TURNS = {("not_indexed", "indexed"): "gained", ("indexed", "not_indexed"): "lost"}
_TEXTS = ("status", "evidence", "coverage", "cause")
_FLAGS = ("in_sitemap", "orphan", "changed", "sent", "gone")
_KEY = ", ".join(("host_id", *_TEXTS, *_FLAGS))


class Host(NamedTuple):
    id: int
    pages: int


def lock_hosts(account_id: int, names: Collection[str]) -> dict[str, Host]:
    table, values = sql.table(host=("text", sorted(names)))
    rows = sql.fetch_all(
        'INSERT INTO providers_indexedhost (account_id, host, "indexed", not_indexed, "unknown")'
        f" SELECT %s, host, 0, 0, 0 FROM {table} AS t WHERE true"
        " ON CONFLICT (account_id, host) DO UPDATE SET host = excluded.host"
        ' RETURNING host, id, "indexed" + not_indexed + "unknown"',
        [account_id, *values],
    )
    return {name: Host(host_id, pages) for name, host_id, pages in rows}


def move(edits: Sequence[Edit]) -> None:
    """Put each page in the group where it now belongs."""
    joining: dict[tuple[Any, ...], list[Page]] = defaultdict(list)
    leaving: Counter[int] = Counter()
    moves: dict[int, Counter[str]] = defaultdict(Counter)
    for edit in edits:
        page, before = edit
        if (key := _group_key(page)) == _group_key(before):
            continue
        joining[key].append(page)
        _tally(moves[page.host_id], page, 1)
        if not edit.is_new:
            leaving[before.group_id] += 1
            _tally(moves[page.host_id], before, -1)
            if turn := _TURNS.get((before.status, page.status)):
                moves[page.host_id][turn] += 1
    _join(joining)
    _leave(leaving)
    _add_to_hosts(moves)


def remove(edits: Sequence[Edit]) -> None:
    moves: dict[int, Counter[str]] = defaultdict(Counter)
    for page, _ in edits:
        _tally(moves[page.host_id], page, -1)
    _leave(Counter(page.group_id for page, _ in edits))
    _add_to_hosts(moves)


def note_next_inspections(host_ids: Collection[int]) -> None:
    """Call it once the pages are stored."""
    if not host_ids:
        return
    rows = sql.fetch_all(
        "SELECT id, (SELECT min(due_at) FROM sites_page p WHERE p.host_id = h.id"
        f" AND due_at IS NOT NULL) FROM providers_indexedhost h WHERE id {sql.IN_INTEGERS}",
        [sql.integers(host_ids)],
    )
    table, values = sql.table(
        host_id=("bigint", [host_id for host_id, _ in rows]),
        due_at=("timestamptz", [from_seconds(due_at) for _, due_at in rows]),
    )
    sql.write(
        f"UPDATE providers_indexedhost SET next_at = t.due_at FROM {table} AS t"
        " WHERE id = t.host_id",
        values,
    )


def _group_key(page: Page) -> tuple[Any, ...]:
    values = vars(page)
    return (
        values["host_id"],
        page.status,
        page.evidence,
        page.coverage,
        page.cause,
        page.in_sitemap,
        page.inlinks == 0,
        page.changed_at is not None,
        page.sent_at is not None,
        page.gone,
    )


def _tally(move: Counter[str], page: Page, step: int) -> None:
    move[page.status] += step
    if page.cause not in HOLDING:
        move[f"indexable_{page.status}"] += step


def _join(joining: Mapping[tuple[Any, ...], list[Page]]) -> None:
    if not joining:
        return
    columns: dict[str, tuple[sql.ColumnType, Sequence[Any]]] = {
        name: ("text", column) if name in _TEXTS else ("bigint", list(map(int, column)))
        for name, column in zip(_KEY.split(", "), zip(*joining, strict=True), strict=True)
    }
    table, values = sql.table(**columns, pages=("bigint", list(map(len, joining.values()))))
    picks = ", ".join(f"{name} = 1" if name in _FLAGS else name for name in columns)
    for group_id, *key in sql.fetch_all(
        f"INSERT INTO sites_pagegroup AS old ({_KEY}, pages) SELECT {picks}, pages"
        f" FROM {table} AS t WHERE true ON CONFLICT ({_KEY})"
        f" DO UPDATE SET pages = old.pages + excluded.pages RETURNING id, {_KEY}",
        values,
    ):
        for page in joining[tuple(key)]:
            vars(page)["group_id"] = group_id


def _leave(leaving: Mapping[int, int]) -> None:
    if leaving:
        table, values = sql.table(
            group_id=("bigint", list(leaving)), fewer=("bigint", list(leaving.values()))
        )
        statement = f"UPDATE sites_pagegroup SET pages = pages - fewer FROM {table} AS t"
        sql.write(f"{statement} WHERE id = t.group_id", values)


def _add_to_hosts(all_moves: Mapping[int, Counter[str]]) -> None:
    if not (moves := {host: move for host, move in all_moves.items() if any(move.values())}):
        return
    table, values = sql.table(
        host_id=("bigint", list(moves)),
        **{
            f"by_{name}": ("bigint", [move[name] for move in moves.values()])
            for name in (*COUNTS, "gained", "lost")
        },
    )
    sums = ", ".join(f'"{name}" = "{name}" + by_{name}' for name in COUNTS)
    sql.write(
        f"UPDATE providers_indexedhost SET {sums} FROM {table} AS t WHERE id = t.host_id", values
    )
    listed = ", ".join(f'"{name}"' for name in COUNTS)
    copies = ", ".join(f'"{name}" = excluded."{name}"' for name in COUNTS)
    sql.write(
        f"INSERT INTO providers_indexday AS old (host_id, day, gained, lost, {listed})"
        f" SELECT id, %s, by_gained, by_lost, {listed} FROM {table} AS t"
        " JOIN providers_indexedhost ON id = t.host_id WHERE true"
        f" ON CONFLICT (host_id, day) DO UPDATE SET {copies},"
        " gained = old.gained + excluded.gained, lost = old.lost + excluded.lost",
        [timezone.now().date(), *values],
    )

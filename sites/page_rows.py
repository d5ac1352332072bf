"""Pages in and out of their table, in statements that name only the columns which changed."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple

from django.db.models import BooleanField, TextField
from django.db.models.base import ModelState
from xxhash import xxh3_64_intdigest

from core.db import sql
from core.db.fields import SecondsField, from_seconds, to_seconds
from sites.models import Page

_FIELDS = {field.attname: field for field in Page._meta.concrete_fields}
_TIMES, _FLAGS, _TEXTS = (
    [name for name, field in _FIELDS.items() if isinstance(field, kind)]
    for kind in (SecondsField, BooleanField, TextField)
)
_DEFAULTS = {name: f.get_default() if f.has_default() else None for name, f in _FIELDS.items()}
_values = itemgetter(*_FIELDS)


def _page(values: dict[str, Any]) -> Page:
    """A model's own constructor takes longer than all the rest of a write."""
    page = Page.__new__(Page)
    page.__dict__ = {**values, "_state": ModelState()}
    return page


_BLANK = _page(_DEFAULTS)


class Edit(NamedTuple):
    page: Page
    before: Page  # For a new page, one with nothing but defaults.

    @property
    def is_new(self) -> bool:
        return self.before is _BLANK

    def differs(self) -> bool:
        return bool(_values(vars(self.page)) != _values(vars(self.before)))


def digest(account_id: int, url: str) -> int:
    return xxh3_64_intdigest(url.encode(), seed=account_id) >> 1


def select(pages: Iterable[tuple[int, str]], *columns: str) -> list[Any]:
    """For pairs of account and URL: the pair, then the columns as they are stored."""
    if not (wanted := set(pages)):
        return []
    rows = sql.fetch_all(
        f"SELECT {', '.join(('account_id', 'url', *columns))} FROM sites_page"
        f" WHERE digest {sql.IN_INTEGERS}",
        [sql.integers(digest(*page) for page in wanted)],
    )
    return [row for row in rows if row[:2] in wanted]


def peek(account_id: int, urls: Iterable[str], *columns: str) -> dict[str, Any]:
    """A few columns as they are stored, by URL: much cheaper than whole pages."""
    return {row[1]: row[2:] for row in select(((account_id, url) for url in urls), *columns)}


def read(account_id: int, urls: Iterable[str]) -> list[Edit]:
    edits = []
    for row in sorted(peek(account_id, urls, *_FIELDS).values()):
        values = dict(zip(_FIELDS, row, strict=True))
        for name in _TIMES:
            if values[name] is not None:
                values[name] = from_seconds(values[name])
        edits.append(Edit(_page(values), _page(values)))
    return edits


def blank(account_id: int, host_id: int, url: str, now: datetime) -> Edit:
    page = _page(_DEFAULTS)
    vars(page).update(
        account_id=account_id,
        host_id=host_id,
        url=url,
        digest=digest(account_id, url),
        first_seen_at=now,
    )
    return Edit(page, _BLANK)


def number(edits: Sequence[Edit]) -> None:
    """Give the new pages their ids, which their history needs before they are stored."""
    if new := [edit.page for edit in edits if edit.is_new]:
        (first_id,) = sql.ask_for_ids(sites_page=len(new))()
        for page_id, page in enumerate(new, first_id):
            page.id = page_id


def store(edits: Sequence[Edit]) -> None:
    if new := [edit for edit in edits if edit.is_new]:
        table, values, picks = _changed_columns(new)
        sql.write(
            f"INSERT INTO sites_page ({', '.join(picks)})"
            f" SELECT {', '.join(picks.values())} FROM {table} AS t",
            values,
        )
    if old := [edit for edit in edits if not edit.is_new]:
        table, values, picks = _changed_columns(old)
        del picks["id"]
        if picks:
            indexed, ids = sql.by_index("sites_page.id", (edit.page.id for edit in old))
            sql.write(
                f"UPDATE sites_page SET {', '.join(f'{n} = {pick}' for n, pick in picks.items())}"
                f" FROM {table} AS t WHERE sites_page.id = t.id {indexed}",
                [*values, *ids],
            )


def delete(edits: Sequence[Edit]) -> None:
    ids = sql.integers(edit.page.id for edit in edits)
    sql.write(f"DELETE FROM sites_page WHERE id {sql.IN_INTEGERS}", [ids])


def _changed_columns(edits: Sequence[Edit]) -> tuple[str, list[str], dict[str, str]]:
    """A table `t` of the ids and of each column that differs in any page, and how to read them."""
    after = zip(*(_values(vars(edit.page)) for edit in edits), strict=True)
    before = zip(*(_values(vars(edit.before)) for edit in edits), strict=True)
    columns: dict[str, tuple[sql.ColumnType, Sequence[Any]]] = {}
    for name, new, old in zip(_FIELDS, after, before, strict=True):
        if new != old or name == "id":
            stored = to_seconds if name in _TIMES else int if name in _FLAGS else None
            values = list(map(stored, new)) if stored else new
            columns[name] = ("text" if name in _TEXTS else "bigint", values)
    picks = {name: f"t.{name} = 1" if name in _FLAGS else f"t.{name}" for name in columns}
    return *sql.table(**columns), picks

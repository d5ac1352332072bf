"""A crawl's rows, in and out of the database in bulk."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from core.db import sql
from crawls.engine.frontier import Changes, Row
from crawls.models import Crawl

READ_CHUNK = 10_000
_VISIT_TEXTS = (
    *("problem", "redirected_to", "media_type", "title", "canonical"),
    *("points_to", "noindex_for"),
)


def stored_rows(crawl: Crawl) -> Iterator[tuple[Row, int | None]]:
    for first in range(0, crawl.links_stored, READ_CHUNK):
        bounds = [crawl.pk, first, first + READ_CHUNK - 1]
        where = "WHERE crawl_id = %s AND number BETWEEN %s AND %s"
        outcomes = dict(sql.fetch_all(f"SELECT number, outcome FROM crawls_visit {where}", bounds))
        for values in sql.fetch_all(
            f"SELECT {', '.join(Row._fields)} FROM crawls_found {where} ORDER BY number", bounds
        ):
            yield Row(*values), outcomes.get(values[0])


class Inserts:
    """The statements for some changes, prepared before the transaction so that it is short."""

    def __init__(self, crawl_id: int, changes: Changes) -> None:
        self.crawl_id = crawl_id
        self.statements: list[tuple[str, list[Any]]] = []
        if changes.rows:
            number, url, depth, parent, plan, kept = zip(*changes.rows, strict=True)
            integers = {"number": number, "depth": depth, "parent": parent, "plan": plan}
            self._add("crawls_found", integers, flags={"kept": kept}, texts={"url": url})
        if pages := changes.pages:
            self._add(
                "crawls_visit",
                {
                    "number": [page.entry.number for page in pages],
                    "outcome": [int(page.outcome) for page in pages],
                    "http_status": [page.http_status for page in pages],
                    "seen_as": [int(page.seen_as) for page in pages],
                },
                flags={
                    "noindex": [page.noindex for page in pages],
                    "rendered": [page.rendered for page in pages],
                    "has_content": [bool(page.content) for page in pages],
                },
                texts={name: [getattr(page, name) for page in pages] for name in _VISIT_TEXTS},
                blob=("targets", [page.targets for page in pages]),
            )
        if pages := [page for page in pages if page.content]:
            self._add(
                "crawls_content",
                {"number": [page.entry.number for page in pages]},
                flags={},
                texts={},
                blob=("body", [page.content for page in pages]),
            )

    def run(self) -> None:
        for statement, values in self.statements:
            sql.execute(statement, values)

    def _add(
        self,
        table_name: str,
        integers: Mapping[str, Sequence[int | None]],
        *,
        flags: dict[str, Sequence[bool]],
        texts: dict[str, Sequence[str]],
        blob: tuple[str, list[bytes]] | None = None,
    ) -> None:
        columns: dict[str, tuple[sql.ColumnType, Sequence[Any]]] = {
            **{name: ("bigint", values) for name, values in integers.items()},
            **{name: ("bigint", list(map(int, values))) for name, values in flags.items()},
            **{name: ("text", values) for name, values in texts.items()},
        }
        picks = {"crawl_id": "%s"} | {n: f"{n} = 1" if n in flags else n for n in columns}
        leading: list[Any] = [self.crawl_id]
        if blob:
            # The blobs travel as one parameter. Its first byte is filler, because SQLite takes
            # an empty blob for NULL.
            name, parts = blob
            sizes = list(map(len, parts))
            columns["size"] = ("bigint", sizes)
            columns["start"] = ("bigint", list(accumulate(sizes[:-1], initial=2)))
            picks[name] = "substr(%s, CAST(start AS integer), CAST(size AS integer))"
            leading.append(b"".join([b"\0", *parts]))
        table, values = sql.table(**columns)
        statement = (
            f"INSERT INTO {table_name} ({', '.join(picks)})"
            f" SELECT {', '.join(picks.values())} FROM {table} AS t"
        )
        self.statements.append((statement, leading + values))

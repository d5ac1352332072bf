"""Reading what a crawl found. Every read stops at the crawl as the caller loaded it."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from core.db import packing, sql
from crawls.errors import ContentNotFound, CrawlNotFound
from crawls.models import BROKEN, Content, Crawl, Found, Outcome, Plan

ROWS_AT_ONCE = 2000
CONTENTS_AT_ONCE = 50


class Which(Enum):
    RESULTS = "crawls_found WHERE kept"
    MET = f"crawls_found WHERE plan <> {Plan.SPARE.value}"
    BROKEN_LINKS = f"crawls_visit WHERE outcome IN ({', '.join(str(o.value) for o in BROKEN)})"


class Result(NamedTuple):
    """Everything from `outcome` on is None for a URL that has not been opened."""

    number: int
    url: str
    depth: int
    plan: int
    kept: bool
    linked_from: str | None
    outcome: int | None = None
    http_status: int | None = None
    redirected_to: str | None = None
    media_type: str | None = None
    title: str | None = None
    canonical: str | None = None
    noindex: bool | None = None
    rendered: bool | None = None
    problem: str | None = None
    has_content: bool | None = None
    seen_as: int | None = None
    points_to: str | None = None
    noindex_for: str | None = None

    @property
    def content_status(self) -> str:
        if self.has_content:
            return "fetched"
        return "pending" if self.outcome is None and self.plan == Plan.OPEN else "failed"

    @property
    def final_url(self) -> str:
        return self.redirected_to or self.url

    @property
    def was_opened(self) -> bool:
        return self.outcome is not None and self.outcome != Outcome.DISALLOWED

    @property
    def is_disallowed(self) -> bool:
        return self.plan == Plan.DISALLOWED or self.outcome == Outcome.DISALLOWED

    @property
    def is_unrendered(self) -> bool:
        return self.outcome == Outcome.UNRENDERED

    @property
    def is_broken(self) -> bool:
        return self.outcome in BROKEN


class Holders(NamedTuple):
    """The pages that link to a URL."""

    total: int
    first: list[str]


def read(crawl: Crawl, after: int, limit: int, which: Which = Which.RESULTS) -> list[Result]:
    """The first rows, in order, whose numbers are above `after`.

    A crawl's rows arrive faster than the planner's statistics, so nothing here is a join, and each
    query covers a bounded range.
    """
    numbers: list[int] = []
    step = max(limit, 200)
    while len(numbers) < limit and after + 1 < crawl.links_stored:
        last = min(after + step, crawl.links_stored - 1)
        rows = sql.fetch_all(
            f"SELECT number FROM {which.value} AND crawl_id = %s AND number BETWEEN %s AND %s"
            " ORDER BY number LIMIT %s",
            [crawl.pk, after + 1, last, limit - len(numbers)],
        )
        numbers += (number for (number,) in rows)
        after, step = last, max(step, ROWS_AT_ONCE)
    return _load(crawl, numbers) if numbers else []


def _load(crawl: Crawl, numbers: list[int]) -> list[Result]:
    where, values = (
        f"WHERE crawl_id = %s AND number {sql.IN_INTEGERS}",
        [crawl.pk, sql.integers(numbers)],
    )
    found = sql.fetch_all(
        "SELECT number, url, depth, plan, kept, (SELECT url FROM crawls_found"
        f" WHERE crawl_id = f.crawl_id AND number = f.parent) FROM crawls_found f {where}"
        " ORDER BY number",
        values,
    )
    columns = ", ".join(Result._field_defaults)
    visits = {
        row[0]: row[1:]
        for row in sql.fetch_all(f"SELECT number, {columns} FROM crawls_visit {where}", values)
    }
    return [Result(*row, *visits.get(row[0], ())) for row in found]


def deepest(crawl: Crawl) -> int:
    """URLs are numbered in order of depth."""
    found = Found.objects.filter(crawl=crawl, number__lt=crawl.links_stored).order_by("-number")
    return found.exclude(plan=Plan.SPARE).values_list("depth", flat=True).first() or 0


def chunks(crawl: Crawl, which: Which = Which.RESULTS) -> Iterator[list[Result]]:
    """For a stream: it holds no connection between chunks."""
    after = -1
    while chunk := read(crawl, after, ROWS_AT_ONCE, which):
        sql.release()
        yield chunk
        after = chunk[-1].number
    # Better a stream that breaks off than one that looks whole.
    if not Crawl.objects.filter(pk=crawl.pk, expired=False).exists():
        raise CrawlNotFound("The crawl was purged while it was being read.")
    sql.release()


def with_contents(crawl: Crawl) -> Iterator[tuple[Result, str | None]]:
    for chunk in chunks(crawl):
        for start in range(0, len(chunk), CONTENTS_AT_ONCE):
            some = chunk[start : start + CONTENTS_AT_ONCE]
            bodies = _bodies(crawl, some[0].number, some[-1].number) if crawl.output_format else {}
            for result in some:
                body = bodies[result.number] if result.has_content else None
                yield result, None if body is None else packing.decompress(body)


def _bodies(crawl: Crawl, first: int, last: int) -> dict[int, bytes]:
    rows = sql.fetch_all(
        "SELECT number, body FROM crawls_content WHERE crawl_id = %s AND number BETWEEN %s AND %s",
        [crawl.pk, first, last],
    )
    sql.release()
    return dict(rows)


def content(crawl: Crawl, number: int) -> str:
    if stored := Content.objects.filter(crawl=crawl, number=number).first():
        return packing.decompress(stored.body)
    raise ContentNotFound(
        "There is no such page: it is not fetched yet, it failed, or the crawl has no"
        " output_format. Use a result's content_url."
    )


def holders(crawl: Crawl, numbers: set[int], each: int) -> dict[int, Holders]:
    """For each of the numbers, how many pages link to it, and the first few of them."""
    totals: dict[int, int] = defaultdict(int)
    first: dict[int, list[str]] = defaultdict(list)
    stands_for = _with_their_spares(crawl, numbers) if numbers else {}
    for start in range(0, crawl.links_stored if numbers else 0, ROWS_AT_ONCE):
        for url, targets in sql.fetch_all(
            "SELECT (SELECT url FROM crawls_found WHERE crawl_id = v.crawl_id"
            " AND number = v.number), targets FROM crawls_visit v"
            " WHERE crawl_id = %s AND number BETWEEN %s AND %s ORDER BY number",
            [crawl.pk, start, start + ROWS_AT_ONCE - 1],
        ):
            linked = stands_for.keys() & packing.unpack_numbers(targets)
            for number in {stands_for[target] for target in linked}:
                totals[number] += 1
                if totals[number] <= each:
                    first[number].append(url)
    return {number: Holders(totals[number], first[number]) for number in numbers}


def _with_their_spares(crawl: Crawl, numbers: set[int]) -> dict[int, int]:
    """Links that were met while a spelling was only a spare lead to the spare's number."""
    found = Found.objects.filter(crawl=crawl)
    spares = dict(found.filter(plan=Plan.SPARE).values_list("url", "number"))
    stands_for = {number: number for number in numbers}
    if spares:
        for result in _load(crawl, list(numbers)):
            stands_for[spares.get(result.url, result.number)] = result.number
    return stands_for

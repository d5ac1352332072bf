"""Reading what a crawl found. Every read stops at the crawl as the caller loaded it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from core import sql
from crawls import packing
from crawls.errors import ContentNotFound, CrawlNotFound
from crawls.models import BROKEN, Content, Crawl, Found, Outcome, Plan

ROWS_AT_ONCE = 2000
CONTENTS_AT_ONCE = 50
IS_BROKEN = f"v.outcome IN ({', '.join(str(outcome.value) for outcome in BROKEN)})"


class Result(NamedTuple):
    """Everything from `outcome` on is None for a URL that has not been opened."""

    number: int
    url: str
    depth: int
    plan: int
    kept: bool
    linked_from: str | None
    outcome: int | None
    http_status: int | None
    redirected_to: str | None
    media_type: str | None
    title: str | None
    canonical: str | None
    noindex: bool | None
    problem: str | None
    has_content: bool | None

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
    def is_broken(self) -> bool:
        return self.outcome in BROKEN


class Holders(NamedTuple):
    """The pages that link to a URL."""

    total: int
    first: list[str]


def find(account_id: int, public_id: str) -> Crawl:
    crawls = Crawl.objects.of(account_id)
    if public_id.isprintable() and (crawl := crawls.filter(public_id=public_id).first()):
        return crawl
    raise CrawlNotFound("This account has no crawl with that ID. Ended crawls are purged in time.")


def read(crawl: Crawl, after: int, limit: int, where: str = "f.kept") -> list[Result]:
    """The first rows, in order, whose numbers are above `after`."""
    # Each step covers a bounded range, so no plan can turn a read into a scan of the whole crawl.
    found: list[Result] = []
    step = max(limit, 200)
    while len(found) < limit and after + 1 < crawl.links_stored:
        last = min(after + step, crawl.links_stored - 1)
        found += map(
            Result._make,
            sql.fetch_all(
                "SELECT f.number, f.url, f.depth, f.plan, f.kept, (SELECT url FROM crawls_found"
                "  WHERE crawl_id = f.crawl_id AND number = f.parent), v.outcome, v.http_status,"
                " v.redirected_to, v.media_type, v.title, v.canonical, v.noindex, v.problem,"
                " v.has_content FROM crawls_found f LEFT JOIN crawls_visit v"
                "  ON v.crawl_id = %s AND v.number = f.number AND v.number BETWEEN %s AND %s"
                f" WHERE f.crawl_id = %s AND f.number BETWEEN %s AND %s AND {where}"
                " ORDER BY f.number LIMIT %s",
                [crawl.pk, after + 1, last] * 2 + [limit - len(found)],
            ),
        )
        after, step = last, max(step, ROWS_AT_ONCE)
    return found


def deepest(crawl: Crawl) -> int:
    """URLs are numbered in order of depth."""
    last = Found.objects.filter(crawl=crawl, number=crawl.links_stored - 1)
    return last.values_list("depth", flat=True).first() or 0


def chunks(crawl: Crawl, where: str = "f.kept") -> Iterator[list[Result]]:
    """For a stream: it holds no connection between chunks."""
    after = -1
    while chunk := read(crawl, after, ROWS_AT_ONCE, where):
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
    for start in range(0, crawl.links_stored if numbers else 0, ROWS_AT_ONCE):
        for url, targets in sql.fetch_all(
            "SELECT (SELECT url FROM crawls_found WHERE crawl_id = v.crawl_id"
            " AND number = v.number), targets FROM crawls_visit v"
            " WHERE crawl_id = %s AND number BETWEEN %s AND %s ORDER BY number",
            [crawl.pk, start, start + ROWS_AT_ONCE - 1],
        ):
            for number in numbers.intersection(packing.unpack_numbers(targets)):
                totals[number] += 1
                if totals[number] <= each:
                    first[number].append(url)
    return {number: Holders(totals[number], first[number]) for number in numbers}

"""Crawls and results as the API spells them. What does not apply is left out, not null."""

from collections.abc import Callable, Iterator
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.http import StreamingHttpResponse

from core.api.responses import to_json
from core.api.shapes import Credits, Json, Shape, given, shown
from core.urls import MAX_LENGTH
from crawls import models, results
from crawls.models import ErrorCode, OutputFormat, Status, StopReason
from crawls.parameters import DEFAULT_LIMIT, DISCOVERY, LIMIT, MAX_PATTERNS, MAX_WAYS
from crawls.results import Result
from fetching.rendering.modes import Render

STREAM_BYTES = 2**18
# Valid in JSON, but some clients split lines at them.
_LINE_BREAKS = {character: f"\\u{ord(character):04x}".encode() for character in "\x85\u2028\u2029"}


def path_of(crawl: models.Crawl) -> str:
    return f"/v1/crawls/{crawl.public_id}"


def _count(meaning: str, default: int) -> Any:
    return given(meaning, min=1, max=LIMIT, default=default)


def _patterns(meaning: str) -> Any:
    return given(meaning, max=MAX_PATTERNS, each=MAX_LENGTH, sparse=True)


class CrawlError(Shape):
    code: ErrorCode = shown(source="error_code")
    detail: str = shown(source="error_detail")


class CrawlState(Shape):
    crawl_id: str = shown(source="public_id")
    status: Status
    stop_reason: StopReason = shown(sparse=True)
    error: CrawlError = shown(source=lambda crawl: crawl, when=attrgetter("error_code"))
    finished_at: datetime = shown(sparse=True)


class Coverage(Shape):
    pages_fetched: int = shown("Failed ones too.")
    pages_failed: int
    items_found: int


class PlainCrawl(CrawlState):
    """`parameters.read` checks what is given, in the specification's words."""

    url: str = given("Where to start.", max=MAX_LENGTH, required=True)
    depth: int = _count("Link steps to follow. 1 gives the start page's links.", LIMIT)
    max_items: int = _count("The most URLs to return.", DEFAULT_LIMIT)
    max_pages: int = _count("The most pages to fetch, and so to pay for.", DEFAULT_LIMIT)
    include_patterns: list[str] = _patterns("Return and open only URLs with one of these texts.")
    exclude_patterns: list[str] = _patterns("Drop URLs that contain one of these texts.")
    follow_patterns: list[str] = _patterns("Also open these, without returning them.")
    output_format: OutputFormat = given("Also store each returned page.", sparse=True)
    discovery: list[str] = given(
        "`links`, and optionally `sitemap`, which adds what the site's sitemaps list.",
        choices=DISCOVERY,
        max=MAX_WAYS,
    )
    render: Render = given(
        "Which pages a browser renders. With `auto`, the default, those that need it.",
        when=lambda crawl: crawl.render != Render.AUTO,
    )
    main_content: bool = given("Only a page's main part, without navigation.", sparse=True)
    include_start: bool = given("Return the start page too, as the first result.", sparse=True)
    max_cost: Credits = given(
        "End, with what was found, before spending more than this.",
        when=lambda crawl: crawl.max_cost is not None,
    )
    extract_calls: int = shown("Always 0.", source=lambda _: 0)
    coverage: Coverage = shown(source=lambda crawl: crawl)
    duplicates_removed: int = shown("Links to URLs that were known.")
    created_at: datetime
    sitemap_warnings: list[str] = shown(
        "With `sitemap` discovery, or a sitemap as the start: what could not be read.",
        when=lambda crawl: "sitemap" in crawl.discovery or crawl.sitemap_warnings,
    )


class CrawlInFull(PlainCrawl):
    render: Render
    pages_waiting: int | None = shown("Pages still to open.")
    pages_billed: int | None = shown("Pages paid for.")
    pages_rendered: int | None = shown("Those of them that a browser rendered.")
    cost: Credits | None = shown("Credits spent.")
    account_id: int | None = shown("Whose it is: yours, or a customer's.")


class Crawl(PlainCrawl, details=CrawlInFull):
    pass


def _once_opened(meaning: str, read: Callable[[Result], Any]) -> Any:
    return shown(meaning, source=lambda result: read(result) if result.was_opened else None)


class ResultInFull(Shape):
    url: str
    depth: int | None = shown("The fewest link steps from the start.")
    linked_from: str | None = shown("The first page found to link to it.")
    opened: bool | None = shown("Whether it has been requested.", source="was_opened")
    http_status: int | None = shown("After redirects.")
    final_url: str | None = _once_opened("Where its redirects lead.", attrgetter("final_url"))
    content_type: str | None = shown("Its media type.", source="media_type")
    title: str | None = shown("The page's title.")
    canonical: str | None = shown("The canonical URL that it declares.")
    noindex: bool | None = _once_opened("By meta tag or header.", lambda it: bool(it.noindex))
    problem: str | None = shown(
        "Why it did not load, or was read in part.",
        source=lambda result: "robots.txt forbids it" if result.is_disallowed else result.problem,
    )
    rendered: bool | None = _once_opened(
        "Read after its scripts ran.", lambda it: bool(it.rendered)
    )


class CrawlResult(Shape, details=ResultInFull):
    """`result_document` adds the content's fields, which depend on the crawl."""

    url: str
    content_status: str = shown(choices=["pending", "fetched", "failed"], sparse=True)
    content_url: str = shown(sparse=True)


def crawl_document(crawl: models.Crawl, details: bool = False) -> Json:
    return (CrawlInFull if details else Crawl).show(crawl)


def result_document(crawl: models.Crawl, result: Result, details: bool) -> dict[str, Any]:
    document = _line(crawl, result, details)
    if result.has_content:
        document["content_url"] = f"{path_of(crawl)}/contents/p_{result.number}"
    return document


def download(crawl: models.Crawl, details: bool) -> StreamingHttpResponse:
    headers = {
        "Content-Disposition": f'attachment; filename="{crawl.public_id}.jsonl"',
        "X-Crawl-Status": crawl.status,
    }
    lines = _download_lines(crawl, details)
    return StreamingHttpResponse(lines, content_type="application/x-ndjson", headers=headers)


def _download_lines(crawl: models.Crawl, details: bool) -> Iterator[bytes]:
    lines: list[bytes] = []
    size = 0
    for result, content in results.with_contents(crawl):
        document = _line(crawl, result, details)
        if content is not None:
            document["content"] = content
        line = to_json(document)
        for character, escape in _LINE_BREAKS.items():
            if character in (content or "") or (details and character in (result.title or "")):
                line = line.replace(character.encode(), escape)
        lines += (line, b"\n")
        if (size := size + len(line)) > STREAM_BYTES:
            yield b"".join(lines)
            lines, size = [], 0
    yield b"".join(lines)


def _line(crawl: models.Crawl, result: Result, details: bool) -> dict[str, Any]:
    document = ResultInFull.show(result) if details else {"url": result.url}
    if crawl.output_format:
        document["content_status"] = result.content_status
    return document

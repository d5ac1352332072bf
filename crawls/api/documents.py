"""Crawls and results as the API spells them. What does not apply is left out, not null."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.http import StreamingHttpResponse

from core.api.responses import to_json
from core.money import as_number
from crawls import results
from crawls.models import Crawl
from crawls.results import Result
from fetching.rendering.modes import Render

STREAM_BYTES = 2**18
# Valid in JSON, but some clients split lines at them.
_LINE_BREAKS = {character: f"\\u{ord(character):04x}".encode() for character in "\x85\u2028\u2029"}


def path_of(crawl: Crawl) -> str:
    return f"/v1/crawls/{crawl.public_id}"


def stop_document(crawl: Crawl) -> dict[str, Any]:
    error = crawl.error_code and {"code": crawl.error_code, "detail": crawl.error_detail}
    ending = {"stop_reason": crawl.stop_reason, "error": error, "finished_at": crawl.finished_at}
    return {"crawl_id": crawl.public_id, "status": crawl.status, **_given(ending)}


def crawl_document(crawl: Crawl, details: bool = False) -> dict[str, Any]:
    optional = (
        *("include_patterns", "exclude_patterns", "follow_patterns"),
        *("output_format", "main_content", "include_start"),
    )
    document = {
        **stop_document(crawl),
        "url": crawl.url,
        "depth": crawl.depth,
        "max_items": crawl.max_items,
        "max_pages": crawl.max_pages,
        **_given({name: getattr(crawl, name) for name in optional}),
        "discovery": crawl.discovery,
        "extract_calls": 0,
        "coverage": {
            "pages_fetched": crawl.pages_fetched,
            "pages_failed": crawl.pages_failed,
            "items_found": crawl.items_found,
        },
        "duplicates_removed": crawl.duplicates_removed,
        "created_at": crawl.created_at,
    }
    if "sitemap" in crawl.discovery or crawl.sitemap_warnings:
        document["sitemap_warnings"] = crawl.sitemap_warnings
    if details or crawl.render != Render.AUTO:
        document["render"] = crawl.render
    if details:
        document["account_id"] = crawl.account_id
        document["pages_waiting"] = crawl.pages_waiting
        document["pages_billed"] = crawl.pages_billed
        document["pages_rendered"] = crawl.pages_rendered
        document["cost"] = as_number(crawl.cost)
    return document


def result_document(crawl: Crawl, result: Result, details: bool) -> dict[str, Any]:
    document = _line(crawl, result, details)
    if result.has_content:
        document["content_url"] = f"{path_of(crawl)}/contents/p_{result.number}"
    return document


def download(crawl: Crawl, details: bool) -> StreamingHttpResponse:
    headers = {
        "Content-Disposition": f'attachment; filename="{crawl.public_id}.jsonl"',
        "X-Crawl-Status": crawl.status,
    }
    lines = _download_lines(crawl, details)
    return StreamingHttpResponse(lines, content_type="application/x-ndjson", headers=headers)


def _download_lines(crawl: Crawl, details: bool) -> Iterator[bytes]:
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


def _line(crawl: Crawl, result: Result, details: bool) -> dict[str, Any]:
    document: dict[str, Any] = {"url": result.url}
    if crawl.output_format:
        document["content_status"] = result.content_status
    if details:
        document |= result_details(result)
    return document


class Details(NamedTuple):
    depth: int
    linked_from: str | None
    opened: bool
    http_status: int | None
    final_url: str | None
    content_type: str | None
    title: str | None
    canonical: str | None
    noindex: bool | None
    problem: str | None
    rendered: bool | None


def result_details(result: Result) -> dict[str, Any]:
    opened = result.was_opened
    return Details(
        result.depth,
        result.linked_from,
        opened,
        result.http_status,
        result.final_url if opened else None,
        result.media_type or None,
        result.title or None,
        result.canonical or None,
        bool(result.noindex) if opened else None,
        "robots.txt forbids it" if result.is_disallowed else result.problem or None,
        bool(result.rendered) if opened else None,
    )._asdict()


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}

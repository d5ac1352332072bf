"""Imports whose URLs come from a sitemap or feed on the web."""

from collections.abc import Sequence
from contextlib import closing

from core.errors import Refusal
from fetching.sitemaps import reader
from imports import lifecycle, staging
from imports.models import Import, Source
from imports.preview import Notice
from imports.staging import Entries

WORKERS = 8


def begin(
    account_id: int, url: str, *, name: str = "", key: str | None = None
) -> tuple[Import, bool]:
    return lifecycle.begin(account_id, Source.SITEMAP, reader.start_url(url), name=name, key=key)


def read_due() -> None:
    staging.read_due(Source.SITEMAP, read_sitemap, WORKERS // 2)


def read_sitemap(job: Import, listed: Sequence[str] = ()) -> Entries:
    """`listed` are the children of an uploaded index."""
    pages, first_warning = 0, ""
    with closing(reader.read(job.origin, listed=listed)) as documents:
        for document in documents:
            yield ""
            if document is None:
                continue
            for entry in document.entries():
                yield entry.url
            pages += document.pages
            if document.problem and not document.ancestors:
                raise Refusal(document.problem)
            for warning in reader.warnings_of(document):
                first_warning = first_warning or warning
                yield Notice(warning)
    if not pages and not listed:
        raise Refusal(nothing_found(job.origin, first_warning))


def nothing_found(url: str, first_warning: str) -> str:
    return f"{url} leads to no URLs. {first_warning}".strip()

"""Imports whose URLs come from a sitemap or feed on the web."""

from contextlib import closing

from core import tasks
from core.errors import Refusal
from crawls.sitemaps import reader
from imports import leases, lifecycle, staging
from imports.models import Import, Source, State
from imports.preview import Notice
from imports.staging import Entries

WORKERS = 8


def begin(
    account_id: int, url: str, *, name: str = "", key: str | None = None
) -> tuple[Import, bool]:
    return lifecycle.begin(account_id, Source.SITEMAP, reader.start_url(url), name=name, key=key)


def read_due() -> None:
    reading = Import.objects.filter(state=State.READING, source=Source.SITEMAP)
    while not tasks.stopping.is_set() and (
        lease := leases.claim_from(reading.filter(leases.with_room(reading, WORKERS // 2)))
    ):
        staging.read(lease, read_sitemap)


def read_sitemap(job: Import) -> Entries:
    pages, first_warning = 0, ""
    with closing(reader.read(job.origin)) as documents:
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
    if not pages:
        raise Refusal(nothing_found(job.origin, first_warning))


def nothing_found(url: str, first_warning: str) -> str:
    return f"{url} leads to no URLs. {first_warning}".strip()

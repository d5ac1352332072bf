"""Imports whose URLs come from a sitemap or feed on the web."""

from contextlib import closing

from accounts.access import blocked_hosts
from accounts.access.hosts import EVERY_HOST, Hosts
from core.errors import Refusal
from fetching.sitemaps import reader, unpaid
from fetching.sitemaps.reader import Walk
from imports import lifecycle
from imports.models import Import, Source
from imports.preview import Notice
from imports.staging import Entries


def begin(
    account_id: int, url: str, *, name: str = "", key: str | None = None, hosts: Hosts = EVERY_HOST
) -> tuple[Import, bool]:
    hosts.require_urls([url := reader.start_url(url)])
    blocked_hosts.refuse(url)
    return lifecycle.begin(account_id, Source.SITEMAP, url, name=name, key=key, hosts=hosts)


def read_sitemap(job: Import) -> Entries:
    """Goes on from the bookmark, where an uploaded index also leaves its children."""
    stored = job.bookmark.get("walk")
    walk = Walk(**stored) if stored else Walk.of(job.origin)
    warnings = job.bookmark.get("preview", {}).get("warnings", [])[:1]
    yield walk
    with closing(unpaid.read(job.account_id, walk)) as documents:
        for document in documents:
            yield ""
            if document is None:
                continue
            for entry in document.entries():
                yield entry.url
            if document.problem and not document.ancestors:
                raise Refusal(document.problem)
            for warning in reader.warnings_of(document):
                warnings = warnings or [warning]
                yield Notice(warning)
    if not (walk.pages or walk.waiting or job.source == Source.FILE):
        raise Refusal(nothing_found(job.origin, "".join(warnings)))


def nothing_found(url: str, first_warning: str) -> str:
    return f"{url} leads to no URLs. {first_warning}".strip()

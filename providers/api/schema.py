"""The shapes of the site, credential and index status endpoints."""

from datetime import date, datetime

from core.api.shapes import Document, Shape, given, shown
from core.urls import MAX_ENTRY_LENGTH, MAX_LENGTH
from providers.connections.credentials import MAX_DAILY_QUOTA, MAX_SECRET_LENGTH
from providers.connections.lending import coverage
from providers.monitoring.overview import State
from sites.entries import MAX_ELIGIBLE_PATHS
from sites.index_status import ASKED_FOR
from sites.key_file import KeyFileState
from sites.models import IndexState

MAX_PAGES = 1000


class IndexStatus(Shape):
    status: IndexState
    reason: str | None = shown("In the engine's words.")
    checked_at: datetime | None


class PageStatus(IndexStatus):
    url: str


class IndexedPage(PageStatus):
    id: int
    check_pending: bool = shown(
        "It was asked for, and not inspected yet.", source=lambda page: page.due_at == ASKED_FOR
    )


class Pages(Shape):
    urls: list[str] = given(min=1, max=MAX_PAGES, each=MAX_ENTRY_LENGTH, required=True)


class PageStatuses(Shape):
    pages: list[PageStatus] = shown("In the order given, in normal form.", ready=True)


class IndexChecks(Shape):
    queued: list[str]
    not_connected: list[str] = shown("No Search Console credential of yours covers these.")


class PageFilter(Shape):
    status: IndexState = given()


class IndexCounts(Shape):
    indexed: int
    not_indexed: int
    unknown: int


class IndexDay(IndexCounts):
    day: date


class IndexHistory(Shape):
    days: list[IndexDay] = shown("Oldest first, as each UTC day ended.", ready=True)


class SiteEngine(Shape):
    name: str
    state: State
    reached: bool = shown("Whether URLs go to it now.")
    paths: list[str] = shown("Empty for the whole site.")
    promised: bool = shown("Whether a URL succeeds only once it is told.")
    promised_paths: list[str] = shown("Empty for the whole site.")
    reason: str = shown("Why URLs for it wait, if any do.")


class InspectionDelay(Shape):
    reason: str
    until: datetime = shown("When they are next tried.")


class Quota(Shape):
    engine: str
    purpose: str = shown(choices=["submissions", "inspections"])
    used: int
    limit: int | None = shown("Null until the engine says.")
    resets_at: datetime


class Site(Shape):
    """Read from an `overview.Standing`."""

    id: int
    url: str = given(
        "Such as `https://shop.example.com`.",
        source="site.origin",
        max=MAX_LENGTH,
        required=True,
        fixed=True,
    )
    marked_paths: list[str] = given(
        "Paths under which every page is a job posting or a livestream; `/` is the whole site."
        " Google's Indexing API may be used for no other page.",
        source="site.marked_paths",
        spell=str.split,
        max=MAX_ELIGIBLE_PATHS,
        each=MAX_LENGTH,
        blank=True,
    )
    indexnow_key: str = given(
        "Empty: the account's key.", source="site.indexnow_key", max=128, blank=True
    )
    key_location: str = given(
        "If not `/{key}.txt`.", source="site.key_location", max=MAX_LENGTH, blank=True
    )
    key_file_url: str
    key_file_state: str | None = shown(
        source="site.key_file_state", choices=[state.name.lower() for state in KeyFileState]
    )
    engines: list[SiteEngine]
    quotas: list[Quota] = shown("Today's, for your own credentials.")
    fixes: list[str] = shown("What to do; empty if nothing.")
    index: IndexCounts = shown(source="counts")
    checked_at: datetime | None = shown(source="site.checked_at")
    created_at: datetime = shown(source="site.created_at")
    inspection_delay: InspectionDelay | None
    monitor: bool = given(
        "Read its sitemaps, follow its links and look at its pages on a schedule. It is free, and"
        " needs proof of the site.",
        source="site.monitor",
    )


class CoveredSite(Shape):
    site: str = shown("An address, or a domain with its subdomains.")
    can_submit: bool = shown("If false, it can only be inspected.")


class Credential(Shape):
    """Read from a `credentials.Judged`."""

    id: int
    kind: str = given(
        "`google`, `bing` or `yandex`.",
        source="credential.provider.kind",
        max=50,
        required=True,
        fixed=True,
    )
    secret: Document = given(
        "The API key or OAuth token; for Google, the service account's key file, as text or JSON.",
        max=MAX_SECRET_LENGTH,
        required=True,
        is_shown=False,
    )
    name: str = given(source="credential.name", max=100)
    works: bool = shown(source="health.well")
    message: str = shown("What the last test, or a later call, found.")
    sites: list[CoveredSite] = shown(source=lambda row: coverage.shown(row.credential))
    daily_quota: int | None = given(
        "URLs a day, if the engine has granted you another figure than its default.",
        source="credential.daily_quota",
        min=1,
        max=MAX_DAILY_QUOTA,
    )
    checked_at: datetime | None = shown(source="credential.checked_at")
    created_at: datetime = shown(source="credential.created_at")

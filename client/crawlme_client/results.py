"""What the client returns. The dictionaries are the API's own, and may hold further fields."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

# Called with how much is done, and the total if that is known.
OnProgress = Callable[[int, int | None], None]


def unwatched(done: int, total: int | None) -> None:
    pass


@dataclass
class Submitted:
    """What became of some URLs, or in a dry run what would."""

    dry_run: bool = False
    accepted: int = 0
    duplicates: int = 0
    invalid: int = 0
    unindexable: int = 0
    held: int = 0  # Changes that could not go this time. The service keeps them for the next.
    cost: float = 0  # Before refunds.
    replayed: bool = False  # All of it had been paid for by an earlier request with this key.
    batch_ids: list[int] = field(default_factory=list)
    import_id: int | None = None  # A file or a sitemap has this in place of batches.
    idempotency_key: str | None = None
    notes: list[str] = field(default_factory=list)  # What was left out, and why.
    problem: str | None = None  # Why a part of the work is still to do.


@dataclass
class Progress:
    """How paid URLs stand. Successful means that the engines were told, not that they indexed."""

    total: int = 0
    successful: int = 0
    failed: int = 0  # Refunded. Cancelled URLs are among them.
    skipped: int = 0  # Sent some other way in the meantime, and refunded.

    @property
    def unfinished(self) -> int:
        return self.total - self.successful - self.failed - self.skipped


class Prices(TypedDict):
    url: float
    crawl_page: float
    rendered_page: float


class Balance(TypedDict):
    account_id: int
    balance: float
    set_aside: float


class Batch(TypedDict):
    id: int
    status: str
    total: int
    successful: int
    failed: int
    pending: int
    credit_cost: float
    created_at: str
    completed_at: str | None


class Submission(TypedDict):
    id: int
    batch_id: int
    url: str
    status: str
    reason: str | None


class Crawl(TypedDict):
    crawl_id: str
    url: str
    status: str
    stop_reason: NotRequired[str]
    error: NotRequired[dict[str, str]]
    coverage: dict[str, int]
    max_pages: int
    cost: NotRequired[float]


class CrawlResult(TypedDict):
    url: str
    http_status: int | None
    title: str | None
    problem: str | None
    content_url: NotRequired[str]


class Scrape(TypedDict):
    url: str
    final_url: str
    http_status: int | None
    title: str | None
    content: str | None
    problem: str | None
    cost: float
    replayed: bool


class Page(TypedDict):
    url: str
    status: str
    cause: str | None
    reason: str | None


class Event(TypedDict):
    type: str
    timestamp: str
    data: dict[str, Any]

"""What intake is asked for, and what it answers."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta

from core.errors import Refusal, ServerFault
from providers.adapter import Action
from submissions.ordering.screening import Skipped
from submissions.reports.batches import Summary

MAX_DAYS = 366


@dataclass(frozen=True)
class Pace:
    """Spreads URLs over days: `per_day` at a time, or evenly over `days`, or with neither, at once.

    `before` counts those that earlier batches of the same job took.
    """

    per_day: int = 0
    start_at: datetime | None = None
    before: int = 0
    days: int = 0
    total: int = 0  # Set by `fitted`.

    def fitted(self, total: int, now: datetime) -> "Pace":
        """For a list of this length that starts no earlier than now."""
        start_at = max(self.start_at or now, now)
        pace = replace(self, start_at=start_at, total=total)
        if (start_at - now).days + pace._day(total - 1) >= MAX_DAYS:
            raise Refusal(
                f"The last URL would wait for over {MAX_DAYS - 1} days."
                " Send more a day, or start sooner."
            )
        return pace

    @property
    def daily_rate(self) -> float:
        return float(self.per_day or (self.total / self.days if self.days > 1 else 0))

    def due_at(self, position: int, now: datetime) -> datetime:
        return max(now, (self.start_at or now) + timedelta(self._day(position)))

    def _day(self, position: int) -> int:
        if self.per_day:
            return (self.before + position) // self.per_day
        return self.days and (self.before + position) * self.days // self.total


@dataclass(frozen=True)
class Order:
    entries: Sequence[str]
    idempotency_key: str | None = None
    action: Action = Action.UPDATE
    name: str = ""
    engines: int = 0  # As `providers.engines.parse` gives them. 0 leaves them to routing.
    pace: Pace | None = None
    check_pages: bool = (
        False  # Its rows are held until `submissions.page_checks.holding` lets them go.
    )
    skip_under_way: bool = False
    skip_indexed: bool = False
    skip_sent_since: datetime | None = None
    pass_duplicate_window: bool = False
    normalized: bool = False  # A preview has put the entries in normal form already.
    max_cost: int | None = None  # What a preview showed.
    held_back: Mapping[str, str] | None = None  # By a check before paying: URLs, with why.

    def __post_init__(self) -> None:
        if self.skip_indexed and self.action == Action.DELETE:
            raise Refusal("A removal is for indexed pages, so it cannot skip them.", field="action")
        if self.check_pages and self.action == Action.DELETE:
            raise Refusal("A page check would hold back every removed page.", field="check_pages")

    def schedule(self, count: int, now: datetime) -> list[tuple[datetime, int]]:
        """When so many accepted URLs would go, and how many each time."""
        pace = (self.pace or Pace()).fitted(count, now)
        return list(Counter(pace.due_at(position, now) for position in range(count)).items())

    def fingerprint(self, trimmed: Sequence[str]) -> str:
        """Stored for ever, so a new field must leave it unchanged while at its default."""
        chosen = {
            field.name: value
            for field in _CHOICES
            if (value := getattr(self, field.name)) != field.default
        }
        text = json.dumps([trimmed, chosen], sort_keys=True, default=_plain)
        return hashlib.sha256(text.encode()).hexdigest()


_UNBOUND = ("entries", "idempotency_key", "held_back", "skip_sent_since")
_CHOICES = [field for field in fields(Order) if field.name not in _UNBOUND]


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.timestamp()
    return {name: item for name, item in vars(value).items() if item}


@dataclass(frozen=True)
class Preview:
    accepted: list[str]
    invalid: list[Skipped]
    duplicates: list[Skipped]
    cost: int


@dataclass(frozen=True)
class Receipt:
    batch: Summary
    balance: int
    replayed: bool = False
    invalid: Sequence[Skipped] = ()
    duplicates: Sequence[Skipped] = ()


class BatchLimitExceeded(Refusal):
    code = "BATCH_LIMIT_EXCEEDED"


class CostRose(Refusal):
    """Above the order's `max_cost`."""


class NoValidUrls(Refusal):
    code = "NO_VALID_URLS"


class ProviderUnavailable(Refusal):
    status, code = 503, "PROVIDER_UNAVAILABLE"


class NotStored(ServerFault):
    code = "INTERNAL_ERROR"

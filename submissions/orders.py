"""What intake is asked for, and what it answers."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta

from core.errors import Refusal, ServerFault
from providers.adapter import Action
from submissions.batches import Summary
from submissions.screening import Skipped


@dataclass(frozen=True)
class Pace:
    """Spreads URLs over days. `before` counts those that earlier batches of the same job took."""

    per_day: int
    start_at: datetime | None = None
    before: int = 0

    def due_at(self, position: int, now: datetime) -> datetime:
        days = timedelta((self.before + position) // self.per_day)
        return max(now, (self.start_at or now) + days)


@dataclass(frozen=True)
class Order:
    entries: Sequence[str]
    idempotency_key: str | None = None
    action: Action = Action.UPDATE
    name: str = ""
    pace: Pace | None = None
    check_pages: bool = False  # Its rows are gated until `submissions.gate` lets them go.
    skip_under_way: bool = False
    pass_duplicate_window: bool = False
    max_cost: int | None = None  # What a preview showed.

    def fingerprint(self, trimmed: Sequence[str]) -> str:
        """Stored for ever, so a new field must leave it unchanged while at its default."""
        chosen = {
            field.name: value
            for field in _CHOICES
            if (value := getattr(self, field.name)) != field.default
        }
        text = json.dumps([trimmed, chosen], sort_keys=True, default=_plain)
        return hashlib.sha256(text.encode()).hexdigest()


_CHOICES = [f for f in fields(Order) if f.name not in ("entries", "idempotency_key", "max_cost")]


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


class NoValidUrls(Refusal):
    code = "NO_VALID_URLS"


class ProviderUnavailable(Refusal):
    status, code = 503, "PROVIDER_UNAVAILABLE"


class NotStored(ServerFault):
    code = "INTERNAL_ERROR"

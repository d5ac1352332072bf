"""The span of time that a `lastmod` or a feed's date stands for."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache

MAX_LENGTH = 64

_CALENDAR = re.compile(r"([0-9]{4})(?:[-/.]([0-9]{1,2})(?:[-/.]([0-9]{1,2}))?)?")


def span(text: str) -> tuple[int, int] | None:
    """Its first and last second: `2026-03-01` is a whole day. None if it is not a date."""
    return _span(text) if len(text) <= MAX_LENGTH else None


@lru_cache(2**12)
def _span(text: str) -> tuple[int, int] | None:
    if parts := _CALENDAR.fullmatch(text):
        year, month, day = parts.groups()
        with suppress(ValueError, OverflowError):
            first = datetime(int(year), int(month or 1), int(day or 1), tzinfo=UTC)
            after = first + timedelta(1 if day else 31 if month else 366)
            after = after if day else after.replace(day=1)
            return int(first.timestamp()), int(after.timestamp()) - 1
        return None
    for read in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = read(text.upper().removesuffix(" UTC"))
            second = int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
            return second, second
    return None

"""The span of time that a `lastmod` or a feed's date stands for."""

import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache

MAX_CALENDAR_LENGTH = len("2026-03-01")
MAX_LENGTH = 64

_CALENDAR = re.compile(r"([0-9]{4})(?:[-/.]?([0-9]{1,2})(?:[-/.]?([0-9]{1,2}))?)?")


def span(text: str) -> tuple[int, int] | None:
    """Its first and last second: `2026-03-01` is a whole day. None if it is not a date."""
    try:
        if len(text) <= MAX_CALENDAR_LENGTH:
            return _calendar_span(text)
        if text[4] == "-":
            moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
        else:
            moment = parsedate_to_datetime(text[:MAX_LENGTH])
        second = int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    except (ValueError, OverflowError):
        return None
    return second, second


@lru_cache(2**12)
def _calendar_span(text: str) -> tuple[int, int] | None:
    if not (parts := _CALENDAR.fullmatch(text)):
        return None
    year, month, day = parts.groups()
    first = datetime(int(year), int(month or 1), int(day or 1), tzinfo=UTC)
    after = (
        first + timedelta(1) if day else (first + timedelta(31 if month else 366)).replace(day=1)
    )
    return int(first.timestamp()), int(after.timestamp()) - 1

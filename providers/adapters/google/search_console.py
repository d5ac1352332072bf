"""What Search Console's answers mean, and how to ask it which pages were shown."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from providers.adapter import Finding
from providers.adapters import http
from sites.index_states import IndexReason

ROWS_AT_ONCE = 25_000
ROWS_A_DAY = 50_000
MAX_IMPRESSIONS = 2**31 - 1
_INDEXED = {"PASS": True, "NEUTRAL": False, "FAIL": False}
_BY_STATE = {
    "BLOCKED_BY_META_TAG": IndexReason.NOINDEX,
    "BLOCKED_BY_HTTP_HEADER": IndexReason.NOINDEX,
    "BLOCKED_ROBOTS_TXT": IndexReason.BLOCKED,
    "DISALLOWED": IndexReason.BLOCKED,
    "SOFT_404": IndexReason.SOFT_404,
    "NOT_FOUND": IndexReason.NOT_FOUND,
    "SERVER_ERROR": IndexReason.SERVER_ERROR,
    "REDIRECT_ERROR": IndexReason.REDIRECT,
    "ACCESS_DENIED": IndexReason.REFUSED,
    "ACCESS_FORBIDDEN": IndexReason.REFUSED,
    "BLOCKED_4XX": IndexReason.REFUSED,
}
# For what only `coverageState` tells. It is prose that Google may reword, so it sets no status.
_BY_WORDS = {
    "unknown to google": IndexReason.UNKNOWN_TO_GOOGLE,
    "discovered": IndexReason.DISCOVERED,
    "crawled": IndexReason.CRAWLED,
    "without user-selected canonical": IndexReason.DUPLICATE,
    "duplicate": IndexReason.OTHER_CANONICAL,
    "alternate": IndexReason.ALTERNATE,
    "noindex": IndexReason.NOINDEX,
    "robots.txt": IndexReason.BLOCKED,
    "redirect": IndexReason.REDIRECT,
    "soft 404": IndexReason.SOFT_404,
    "404": IndexReason.NOT_FOUND,
    "5xx": IndexReason.SERVER_ERROR,
}


def finding(url: str, result: Any) -> Finding:
    """From an inspection's `indexStatusResult`, any field of which can be absent."""
    indexed = _INDEXED.get(str(http.dig(result, "verdict")))
    words = http.dig(result, "coverageState")
    words = words if isinstance(words, str) else ""
    canonical = http.our_spelling(http.dig(result, "googleCanonical"))
    return Finding(
        indexed,
        words,
        "" if indexed is None else _reason(indexed, words, result).value,
        "" if canonical == url else canonical,
        http.moment(http.dig(result, "lastCrawlTime")),
    )


def search_query(host: str, day: date, first_row: int) -> dict[str, Any]:
    """A property can span many hosts, and the day's rows should all go to this one."""
    on_host = {
        "dimension": "PAGE",
        "operator": "INCLUDING_REGEX",
        "expression": f"^https?://{re.escape(host)}[:/]",
    }
    return {
        "startDate": day.isoformat(),
        "endDate": day.isoformat(),
        "dimensions": ["PAGE"],
        "dimensionFilterGroups": [{"filters": [on_host]}],
        "dataState": "ALL",
        "rowLimit": ROWS_AT_ONCE,
        "startRow": first_row,
    }


def impressions(rows: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """By URL. A link to a part of a page counts for the page."""
    found = Counter[str]()
    for row in rows:
        match row:
            case {"keys": [str(key)], "impressions": int(count) | float(count)} if count >= 1:
                if url := http.our_spelling(key.partition("#")[0]):
                    found[url] = min(found[url] + int(count), MAX_IMPRESSIONS)
    return found


def _reason(indexed: bool, words: str, result: Any) -> IndexReason:
    if indexed:
        return IndexReason.INDEXED
    for name in ("robotsTxtState", "indexingState", "pageFetchState"):
        if reason := _BY_STATE.get(str(http.dig(result, name))):
            return reason
    said = (reason for part, reason in _BY_WORDS.items() if part in words.lower())
    return next(said, IndexReason.OTHER)

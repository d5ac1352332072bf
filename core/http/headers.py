"""Reading the headers of other hosts' answers."""

import re
import time
from collections.abc import Mapping
from functools import lru_cache

from django.utils.http import parse_http_date_safe

# The parsers of `email` and Django raise on some malformed parameters.
_CHARSET = re.compile(r';\s*charset\s*=\s*"?([^\s";]+)')


def retry_after(headers: Mapping[str, str], longest: float) -> float:
    """The seconds that `Retry-After` asks for: 0 if it is missing, malformed or in the past."""
    text = headers.get("Retry-After", "").strip()
    if text.isascii() and text.isdigit():
        return min(float(text), longest)
    return min(max(0, (parse_http_date_safe(text) or 0) - time.time()), longest)


@lru_cache(256)
def content_type(header: str) -> tuple[str, str | None]:
    """The media type, or "" if there is none, and the charset. Both are in lower case."""
    header = header.encode("ascii", "ignore").decode().lower()
    media_type = header.partition(";")[0].partition(",")[0].strip()
    charset = _CHARSET.search(header)
    return media_type[:100] if "/" in media_type else "", charset[1] if charset else None

"""Keeps a flood of bad API keys from starving the good ones.

Looking a key up costs as much as answering a good request. So once a second has had its share of
bad keys, the rest of it admits only keys on a list that is read once.
"""

import re
import threading
import time
from contextlib import suppress
from typing import Any

from django.db import DatabaseError
from prometheus_client import Counter

from accounts.access import keys
from core.api.responses import failure, to_json
from core.db import sql
from core.errors import RateLimited

BAD_KEYS_PER_SECOND = 100
REFUSED = Counter("crawlme_bad_keys_refused", "Unknown keys turned away during a flood of them.")

_KEY = re.compile(r"uidx_[0-9a-f]+")
_KEY_PLACES = ("HTTP_AUTHORIZATION", "HTTP_X_API_KEY", "QUERY_STRING")
_OPEN_PATH = "/api/v2/openapi.json"

_REFUSAL = RateLimited(1)
_REFUSAL.message = "Too many requests with unknown keys are arriving. Check yours, and try again."
_PROBLEM = {
    "title": "Too Many Requests",
    "status": 429,
    "code": "rate_limited",
    "detail": _REFUSAL.message,
    "instance": "key-flood",
}
_ANSWERS = {
    "/api/": ("application/json", failure(_REFUSAL).content),
    "/v1/": ("application/problem+json", to_json(_PROBLEM)),
}


class KeyFloodGuard:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.second_ends = 0.0
        self.bad_keys = 0
        self.digests: frozenset[str] | None = None

    def count_bad_key(self) -> None:
        with self.lock:
            if (now := time.monotonic()) >= self.second_ends:
                self.second_ends, self.bad_keys, self.digests = now + 1, 0, None
            self.bad_keys += 1
            if self.bad_keys != BAD_KEYS_PER_SECOND:
                return
        with suppress(DatabaseError):
            self.digests = keys.all_digests()
        sql.release()

    def refuse(self, environ: dict[str, Any], start_response: Any) -> list[bytes] | None:
        """The answer's body, if the request is to go no further."""
        digests = self.digests
        if digests is None or time.monotonic() >= self.second_ends:
            return None
        path = environ["PATH_INFO"]
        answer = _ANSWERS.get(path[: path.find("/", 1) + 1])
        if answer is None or path.startswith(_OPEN_PATH):
            return None
        presented = _KEY.findall(" ".join(environ.get(place, "") for place in _KEY_PLACES), 0, 8192)
        if any(keys.digest_of(key) in digests for key in presented[: len(_KEY_PLACES)]):
            return None
        REFUSED.inc()
        media, body = answer
        start_response("429 Too Many Requests", [("Content-Type", media), ("Retry-After", "1")])
        return [body]

"""What one fetch of a page saw. It holds facts only: `sites.verdicts` says what they mean."""

from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

GONE_STATUSES = (404, 410)


class Outcome(IntEnum):
    """The numbers are stored."""

    NOT_FETCHED = 0
    PAGE = 1
    EMPTY = 2
    OTHER_FILE = 3
    REDIRECT = 4
    FAILED = 5
    SAYS_NOT_FOUND = 6  # Though its status is 200.
    UNREAD = 7  # Our robot was refused, or had no browser for it. An engine may fare better.
    UNCHANGED = 8  # It answered 304, so the look before still holds. Never stored.


LOADED = frozenset({Outcome.PAGE, Outcome.EMPTY, Outcome.OTHER_FILE})


class Look(NamedTuple):
    url: str
    outcome: Outcome = Outcome.NOT_FETCHED
    http_status: int | None = None
    target: str = ""  # Where it redirects to, or else its canonical if that is another URL.
    problem: str = ""  # Completes "It was left out because …". For another file, its media type.
    noindex_for: frozenset[str] = frozenset()
    blocked_for: frozenset[str] = frozenset()
    content: int | None = None  # Digests, or None where the content was not read.
    fingerprint: int | None = None
    validator: str = ""
    worth_retrying: bool = False
    is_duplicate: bool = False
    at: datetime | None = None  # None for now.

    @property
    def is_missing(self) -> bool:
        return self.http_status in GONE_STATUSES

    @property
    def is_forbidden(self) -> bool:
        return self.outcome == Outcome.FAILED and self.http_status == 403

    def behind_firewall(self) -> "Look":
        """The same answer, taken as meant for our robot and not for the engines."""
        return self._replace(outcome=Outcome.UNREAD, problem="a firewall kept our robot out")

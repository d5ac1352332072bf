"""Which of an order's entries are URLs, and which of those the account has sent already."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from core import urls
from core.db import sql
from providers.adapter import Action
from submissions.models import REFUNDED, Status

REPEATED = "It is in this list already."
RECENT = "It was submitted a moment ago."
SENT_SINCE = "It has been submitted since the time given."
INDEXED = "It is indexed already."
UNDER_WAY = "It is already under way."
# The low bits of a hash are the account's and the action's, so one URL's rows are neighbours.
OWNER_BITS = 16
_EPOCH = datetime.fromtimestamp(0, UTC)


class Skipped(NamedTuple):
    text: str
    reason: str


class Stored(NamedTuple):
    id: int
    account_id: int
    batch_id: int
    url: str
    status: int


def read_entries(entries: Sequence[str], trimmed: Sequence[str]) -> tuple[list[str], list[Skipped]]:
    """The URLs in normal form, repeats included, and the invalid entries as they were sent."""
    valid, invalid = [], []
    for entry, text in zip(entries, trimmed, strict=True):
        if text:
            try:
                valid.append(urls.normalize(text))
            except urls.InvalidUrl as error:
                invalid.append(Skipped(entry, str(error)))
    return valid, invalid


def url_hashes(account_id: int, action: str, addresses: Sequence[str]) -> dict[str, int]:
    """Part of the stored format: changing it would blind the duplicate check to older rows."""
    owner = (account_id << 1 | (action == Action.DELETE)) % 2**OWNER_BITS
    return {url: xxh3_64_intdigest(url.encode()) >> 17 << OWNER_BITS | owner for url in addresses}


def rows_with(addresses: Collection[str]) -> list[Stored]:
    """The rows of these URLs, in any account."""
    # Account 0 has the lowest of a URL's hashes.
    lowest = list(url_hashes(0, Action.UPDATE, list(addresses)).values())
    table, values = sql.table(lowest=("bigint", lowest))
    neighbours = sql.in_subquery(
        "SELECT id FROM submissions_submission"
        f" WHERE url_hash BETWEEN lowest AND lowest + {2**OWNER_BITS - 1}"
    )
    rows = sql.fetch_all(
        f"SELECT {', '.join(Stored._fields)} FROM {table} AS t"
        f" CROSS JOIN submissions_submission WHERE id {neighbours}",
        values,
    )
    return [row for row in map(Stored._make, rows) if row.url in addresses]


def sent_before(
    account_id: int,
    hashes: dict[str, int],
    since: datetime,
    under_way: bool,
    back_to: datetime | None = None,
) -> dict[str, str]:
    """URLs submitted after `since`, or after an earlier `back_to`, each with the reason.

    With `under_way`, how a URL stands counts too: unfinished ones of any age are among them, and
    refunded ones are not.
    """
    earliest = min(since, back_to or since)
    # With no condition on the account here, the index on the hash is the only plan.
    rows = sql.fetch_all(
        "SELECT account_id, url, url_hash, status, submitted_at > %s FROM submissions_submission"
        f" WHERE url_hash {sql.IN_FEW_INTEGERS} AND submitted_at > %s"
        " AND (submitted_at > %s OR status <= %s)",
        [
            since,
            sql.integers(hashes.values()),
            _EPOCH if under_way else earliest,
            earliest,
            Status.PROCESSING.value,
        ],
    )
    known = {}
    for owner, url, url_hash, status, is_recent in rows:
        if owner != account_id or hashes.get(url) != url_hash or (under_way and status in REFUNDED):
            continue
        if under_way and status <= Status.PROCESSING:
            known[url] = UNDER_WAY
        elif is_recent:
            known[url] = RECENT
        else:
            known.setdefault(url, SENT_SINCE)
    return known


def drop_duplicates(valid: Sequence[str], known: dict[str, str]) -> tuple[list[str], list[Skipped]]:
    seen = dict(known)
    accepted, duplicates = [], []
    for url in valid:
        if url in seen:
            duplicates.append(Skipped(url, seen[url]))
        else:
            seen[url] = REPEATED
            accepted.append(url)
    return accepted, duplicates

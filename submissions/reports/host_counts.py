"""How many stored rows lie on a key's hosts, without reading them.

Usage has the counts for each host, but outlives the purge and does not tell PROCESSING from
PENDING. So only two small sets of rows are counted one by one: those of days that the purge has
begun on, and those that are PROCESSING.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from accounts.access.principals import Principal
from core.db import sql
from submissions import counters
from submissions.models import Status, Usage

_PURGED_UNTIL = (
    "coalesce((SELECT date(max(created_at)) FROM submissions_batch WHERE purged > 0), '0001-01-01')"
)
_EVERY_STATUS = ", ".join(map(str, Status.values))


class Stored(NamedTuple):
    counts: dict[bool, list[int]]  # As `counters.status_counts` gives them.
    where: str = ""  # Picks those rows from among their owner's.
    params: tuple[Any, ...] = ()


def seen_by(principal: Principal) -> Stored:
    if not principal.hosts:
        return Stored(counters.status_counts(principal.account_id))
    everything: dict[bool, list[int]] = {}
    counts: dict[bool, list[int]] = defaultdict(lambda: [0] * len(Status))
    ids: list[int] = []
    older, mixed = 0, False
    for of_customers, covered, first_id, last_id, *figures in _figures(principal):
        by_status = list(map(int, figures))
        if covered is None:
            everything[bool(of_customers)] = by_status
            older += sum(by_status)
            continue
        older -= sum(by_status)
        mixed |= not covered
        if covered:
            counts[bool(of_customers)] = by_status
            ids += [first_id, last_id]
    for of_customers, by_status in everything.items():
        mine = counts[of_customers]
        if older:
            for status, count in _count(principal, of_customers, older=True):
                mine[status] += count
        if by_status[Status.PROCESSING] and mine[Status.PENDING]:
            for _, count in _count(principal, of_customers, older=False):
                mine[Status.PENDING] = max(0, mine[Status.PENDING] - count)
                mine[Status.PROCESSING] += count
    matching, pattern = f" AND url {sql.REGEX}", principal.hosts.url_pattern
    if older or not ids:
        return Stored(counts, matching, (pattern,))
    within, span = " AND id BETWEEN %s AND %s", (min(ids), max(ids))
    if mixed:
        return Stored(counts, within + matching, (*span, pattern))
    return Stored(counts, within, span)


def _figures(principal: Principal) -> list[Any]:
    """The usage of the days whose rows are all still stored, on the hosts and off them.

    The counts of all stored rows follow, with None for that. A day's totals are for no host.
    """
    account_id = principal.account_id
    return sql.fetch_all(
        f"SELECT of_customers, host {sql.REGEX}, min(first_id), max(last_id),"
        " sum(submitted - successful - failed), 0, sum(successful), sum(failed - cancelled),"
        " sum(cancelled) FROM submissions_usage"
        f" WHERE account_id = %s AND of_customers IN (false, %s) AND day > {_PURGED_UNTIL}"
        " AND substr(host, 1, 1) <> '/' GROUP BY 1, 2"
        f" UNION ALL SELECT of_customers, NULL, 0, 0, {', '.join(counters.STATUS_COLUMNS)}"
        " FROM submissions_tally WHERE account_id = %s",
        [principal.hosts.list_pattern, account_id, principal.is_reseller, account_id],
    )


def _count(principal: Principal, of_customers: bool, *, older: bool) -> list[Any]:
    """By status: the rows of the older days, or the other days' that are PROCESSING."""
    owner = "pool_id" if of_customers else "account_id"
    last_older_id = (
        "(SELECT coalesce(max(last_id), 0) FROM submissions_usage WHERE account_id = %s"
        f" AND host = '{Usage.TOTALS[of_customers]}' AND day <= {_PURGED_UNTIL})"
    )
    which = f"IN ({_EVERY_STATUS}) AND id <=" if older else f"= {Status.PROCESSING.value} AND id >"
    return sql.fetch_all(
        f"SELECT status, count(*) FROM submissions_submission WHERE {owner} = %s"
        f" AND status {which} {last_older_id} AND url {sql.REGEX} GROUP BY status",
        [principal.account_id, principal.account_id, principal.hosts.url_pattern],
    )

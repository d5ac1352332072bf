"""Filtered lists of rows, read by cursor. `listing` says how the indexes are used."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any
from urllib.parse import quote

from accounts.access.principals import Principal
from core import urls
from core.db import sql
from core.errors import Refusal
from submissions import counters
from submissions.models import Status
from submissions.reports import listing, usage
from submissions.reports.listing import Row

MAX_ID = 2**63 - 1
# Reading through a gap of this many ids costs less than a further query.
SMALL_GAP = 5000
FIRST_WINDOW = 4000

Span = tuple[int, int]
Condition = tuple[str, list[Any]]


@dataclass(frozen=True)
class Search:
    """Among the rows that the principal sees. Both dates are included."""

    principal: Principal
    status: Status | None = None
    since: date | None = None
    until: date | None = None
    host: str = ""  # From `parse_host`. Its `www.` form matches too.
    text: str = ""
    within: range | None = None  # The ids of a batch that it sees.


def parse_host(text: str) -> str:
    """The host in `Example.com`, or in a whole URL."""
    try:
        return urls.host_of(urls.normalize(urls.with_scheme(text)))
    except urls.InvalidUrl:
        raise Refusal("Write a host like example.com.", field="host") from None


def find(search: Search, before: int | None, after: int | None, limit: int) -> list[Row]:
    """The rows beyond one cursor, the nearest first. With no cursor, the newest."""
    order = "DESC" if after is None else "ASC"
    owners, condition = _owners(search), _condition(search)
    spans = _spans(search, (after or 0) + 1, MAX_ID if before is None else before - 1)
    ids: list[int] = []
    ordered = reversed(spans) if after is None else spans
    for span in (
        _windows(ordered, order)
        if search.host or search.text or search.principal.hosts
        else ordered
    ):
        ids += _ids(search, owners, span, condition, order, limit - len(ids))
        if len(ids) == limit:
            break
    return listing.by_ids(ids, order)


def chunks(search: Search, size: int) -> Iterator[list[Row]]:
    """Every match, newest first. A step looks at `size` rows at most, so no query is long."""
    owners, condition = _owners(search), _condition(search)
    for low, high in reversed(_spans(search, 0, MAX_ID)):
        while ids := _ids(search, owners, (low, high), ("", []), "DESC", size):
            yield listing.by_ids(ids, "DESC", *condition)
            high = ids[-1] - 1


def _windows(spans: Iterable[Span], order: str) -> Iterator[Span]:
    """Growing pieces, or a status without a match would be read to its end for every page."""
    size = FIRST_WINDOW
    for low, high in spans:
        while low <= high:
            if order == "DESC":
                yield max(low, high - size + 1), high
                high -= size
            else:
                yield low, min(high, low + size - 1)
                low += size
            size *= 3


def _ids(
    search: Search, owners: list[str], span: Span, condition: Condition, order: str, limit: int
) -> list[int]:
    where, values = f" AND id BETWEEN %s AND %s{condition[0]}", [*span, *condition[1]]
    statuses = [status.value for status in Status if search.status in (None, status)]
    by_text = bool(search.text and condition[0])
    if search.within is not None:
        # The sum keeps the planner on the primary key.
        among = ", ".join(map(str, statuses))
        runs = [f"SELECT id FROM submissions_submission WHERE status + 0 IN ({among}){where}"]
        params = values
    else:
        runs = [listing.run_of_ids(one, where, order, by_text) for one in owners for _ in statuses]
        params = [
            value
            for status in statuses * len(owners)
            for value in (
                search.principal.account_id,
                search.principal.account_id,
                status,
                *values,
                limit,
            )
        ]
    merged = f"{' UNION ALL '.join(runs)} ORDER BY id {order} LIMIT %s"
    # A text search's spans run from a few ids to millions, which no one plan suits.
    return [row[0] for row in sql.fetch_all(merged, [*params, limit], prepared=not by_text)]


def _owners(search: Search) -> list[str]:
    pooled = (
        search.principal.is_reseller
        and search.within is None
        and True in counters.status_counts(search.principal.account_id)
    )
    return ["account_id", "pool_id"] if pooled else ["account_id"]


def _condition(search: Search) -> Condition:
    clauses: list[str] = []
    params: list[Any] = []
    for day, edge, comparison in ((search.since, time.min, ">="), (search.until, time.max, "<=")):
        if day:
            clauses.append(f"submitted_at {comparison} %s")
            params.append(datetime.combine(day, edge, UTC))
    if hosts := search.principal.hosts:
        clauses.append(f"url {sql.REGEX}")
        params.append(hosts.url_pattern)
    if search.host:
        starts = [
            f"{scheme}://{_literal(host)}{end}%"
            for host in (search.host, f"www.{search.host}")
            for scheme in ("https", "http")
            for end in "/:"
        ]
        clauses.append("(" + " OR ".join([f"url {sql.LIKE}"] * len(starts)) + ")")
        params += starts
    if search.text:
        clauses.append(f"{sql.FOLDED_ASCII.format('url')} {sql.LIKE}")
        params.append(f"%{_literal(_as_stored(search.text).lower())}%")
    return "".join(f" AND {clause}" for clause in clauses), params


def _as_stored(text: str) -> str:
    try:
        return urls.normalize(text).removesuffix("/")
    except urls.InvalidUrl:
        return re.sub(r"[^!-~]+", lambda run: quote(run[0], errors="replace"), text)


def _literal(text: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", text)


def _spans(search: Search, low: int, high: int) -> list[Span]:
    """The ranges of ids that can hold a match, rising and apart."""
    days = (search.since, search.until)
    if search.within is not None:
        ranges = [(search.within.start, search.within.stop - 1)]
    elif search.host or search.principal.hosts:
        ranges = usage.id_ranges(usage.seen_by_host(search.principal, *days, search.host))
    elif search.since or search.until or search.text:
        ranges = usage.id_ranges(usage.seen_daily(search.principal, *days))
    else:
        ranges = [(low, high)]
    spans: list[Span] = []
    for first, last in sorted(ranges):
        if spans and first <= spans[-1][1] + SMALL_GAP:
            spans[-1] = (spans[-1][0], max(last, spans[-1][1]))
        else:
            spans.append((first, last))
    return [
        (max(first, low), min(last, high)) for first, last in spans if first <= high and last >= low
    ]

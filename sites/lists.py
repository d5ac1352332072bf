"""Counting and listing a host's pages, at a cost that does not depend on how many it has.

chosen = groups(host.pk).filter(in_sitemap=True, cause__in=HOLDING)
count(chosen), count_by(chosen, "cause"), pages(chosen)
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from django.db.models import Q, QuerySet, Sum

from core.db import paging, sql
from sites.index_states import IndexReason
from sites.models import IndexState, Page, PageGroup
from sites.verdicts import INDEXABLE, Cause

GROUPS_AT_ONCE = 200  # SQLite allows 500 selects in a union.
NO_CAUSE = "none"  # As a filter: we found nothing wrong, or have not looked.


def groups(host_id: int) -> QuerySet[PageGroup]:
    """Filter them by any of their fields."""
    return PageGroup.objects.filter(host_id=host_id, pages__gt=0)


def groups_on(account_id: int, host: str) -> QuerySet[PageGroup]:
    return PageGroup.objects.filter(host__account_id=account_id, host__host=host, pages__gt=0)


def matching(chosen: QuerySet[PageGroup], filters: Mapping[str, Any]) -> QuerySet[PageGroup]:
    """By the filters that the API and the dashboard offer. None or empty text narrows nothing."""
    wanted = (_condition(name, v) for name, v in filters.items() if v not in (None, ""))
    return chosen.filter(*wanted)


def _condition(name: str, value: Any) -> Q:
    if name in ("indexed", "indexable"):
        holds = Q(status=IndexState.INDEXED) if name == "indexed" else Q(cause__in=INDEXABLE)
        return holds if value else ~holds
    if name == "coverage":
        codes = [value, "", IndexReason.INDEXED] if value == IndexReason.OTHER else [value]
        return Q(status=IndexState.NOT_INDEXED, coverage__in=codes)
    if (name, value) == ("cause", NO_CAUSE):
        return Q(cause__in=["", Cause.UNCHECKED])
    return Q((name, value))


def count(chosen: QuerySet[PageGroup]) -> int:
    return int(chosen.aggregate(total=Sum("pages", default=0))["total"])


def count_by(chosen: QuerySet[PageGroup], *fields: str) -> Counter[Any]:
    """By one field's value, or by a tuple of several."""
    rows = chosen.values_list(*fields).annotate(total=Sum("pages"))
    return Counter({row[0] if len(fields) == 1 else row[:-1]: row[-1] for row in rows})


def pages(chosen: QuerySet[PageGroup]) -> paging.Fetch[Page]:
    """Newest first. Each group is read along the index, and no further than the limit."""

    def fetch(before: int | None, after: int | None, limit: int) -> list[Page]:
        group_ids, ids = list(chosen.values_list("pk", flat=True)), []
        for start in range(0, len(group_ids), GROUPS_AT_ONCE):
            ids += _nearest(group_ids[start : start + GROUPS_AT_ONCE], before, after, limit)
        nearest = sorted(ids, reverse=after is None)[:limit]
        found = Page.objects.in_bulk(nearest)
        return [found[page_id] for page_id in nearest if page_id in found]

    return fetch


def _nearest(group_ids: list[int], before: int | None, after: int | None, limit: int) -> list[int]:
    way = "DESC" if after is None else "ASC"
    # The group is spelled as a list for the reason that `paging.owned_by` gives.
    select = (
        "SELECT id FROM (SELECT id FROM sites_page WHERE group_id IN (%s, %s)"
        f" AND id < %s AND id > %s ORDER BY group_id {way}, id {way} LIMIT %s) AS one"
    )
    bounds = [2**63 - 1 if before is None else before, after or 0, limit]
    rows = sql.fetch_all(
        f"{' UNION ALL '.join([select] * len(group_ids))} ORDER BY id {way} LIMIT %s",
        [*(value for group_id in group_ids for value in (group_id, 0, *bounds)), limit],
        prepared=False,
    )
    return [page_id for (page_id,) in rows]

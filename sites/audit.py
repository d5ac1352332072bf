from collections.abc import Iterator

from core import audit
from core.db import sql
from sites.models import IndexedHost, IndexState, PageGroup
from sites.verdicts import HOLDING


@audit.check
def groups_count_their_pages() -> Iterator[str]:
    statement = (
        "SELECT id FROM sites_pagegroup g WHERE id BETWEEN %s AND %s"
        " AND pages <> (SELECT count(*) FROM sites_page WHERE group_id = g.id)"
    )
    for bounds in audit.id_ranges(PageGroup, 200):
        for (group_id,) in sql.fetch_all(statement, bounds):
            yield f"Page group {group_id} has a count that is not its pages'."


@audit.check
def hosts_count_their_groups() -> Iterator[str]:
    total = "SELECT coalesce(sum(pages), 0) FROM sites_pagegroup WHERE host_id = h.id"
    holding = ", ".join(f"'{cause}'" for cause in sorted(HOLDING))
    differs = " OR ".join(
        f"h.\"{state}\" <> ({total} AND status = '{state}')"
        f" OR h.indexable_{state} <> ({total} AND status = '{state}' AND cause NOT IN ({holding}))"
        for state in IndexState.values
    )
    statement = (
        "SELECT account_id, host FROM providers_indexedhost h"
        f" WHERE id BETWEEN %s AND %s AND ({differs})"
    )
    for bounds in audit.id_ranges(IndexedHost, 200):
        for account_id, host in sql.fetch_all(statement, bounds):
            yield f"Account {account_id} has index counts for {host} that are not its pages'."

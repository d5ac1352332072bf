from collections.abc import Iterator

from core import audit
from core.db import sql
from sites.models import IndexedHost, IndexState


@audit.check
def index_counts_equal_records() -> Iterator[str]:
    differs = " OR ".join(
        f'h."{state}" <> (SELECT count(*) FROM providers_indexrecord'
        f" WHERE host_id = h.id AND status = '{state}')"
        for state in IndexState.values
    )
    statement = (
        "SELECT account_id, host FROM providers_indexedhost h"
        f" WHERE id BETWEEN %s AND %s AND ({differs})"
    )
    for bounds in audit.id_ranges(IndexedHost, 200):
        for account_id, host in sql.fetch_all(statement, bounds):
            yield f"Account {account_id} has index counts for {host} that are not its pages'."

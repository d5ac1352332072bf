"""A watch's counters equal its rows."""

from collections.abc import Iterator

from core import audit
from core.db import sql
from watches.models import Stage, Watch


@audit.check
def watches_count_their_urls() -> Iterator[str]:
    for bounds in audit.id_ranges(Watch, 20):
        for watch_id, known, held, rows, waiting, same_size in sql.fetch_all(
            "SELECT w.id, w.known, w.held, count(u.id),"
            " count(CASE WHEN stage <= %s THEN waiting END),"
            " w.held_bytes = coalesce(sum(length(u.url)), 0) FROM imports_watch AS w"
            " LEFT JOIN imports_watchedurl AS u ON u.watch_id = w.id"
            " WHERE w.id BETWEEN %s AND %s AND w.deleted_at IS NULL GROUP BY w.id",
            [Stage.FAILED.value, *bounds],
        ):
            if (known, held) != (rows, waiting):
                yield (
                    f"Watch {watch_id} counts {known} URLs, {held} of them held back,"
                    f" but has {rows} and {waiting}."
                )
            if not same_size:
                yield f"Watch {watch_id} is wrong about the length of its URLs."

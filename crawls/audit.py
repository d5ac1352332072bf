"""A crawl's credits are exact, and its counters match its rows."""

from collections.abc import Iterator

from core import audit
from core.db import sql
from crawls.models import BILLED, NOT_LOADED, Crawl, Outcome


@audit.check
def open_holds_have_unfinished_work() -> Iterator[str]:
    # The only batches that are paid from a hold of their own purpose are a crawl submission's.
    for (charge_id,) in sql.fetch_all(
        "SELECT id FROM accounts_charge c WHERE is_open AND purpose IN ('crawl', 'batch')"
        " AND NOT EXISTS (SELECT 1 FROM crawls_crawl WHERE charge_id = c.id AND due_at IS NOT NULL)"
        " AND NOT EXISTS"
        "  (SELECT 1 FROM crawls_handover WHERE charge_id = c.id AND due_at IS NOT NULL)"
    ):
        yield f"Hold {charge_id} is open, but no crawl is using it."


@audit.check
def crawls_cost_their_billed_pages() -> Iterator[str]:
    for bounds in audit.id_ranges(Crawl, 5000):
        for (public_id,) in sql.fetch_all(
            "SELECT public_id FROM crawls_crawl w JOIN accounts_charge c ON c.id = w.charge_id"
            " WHERE w.id BETWEEN %s AND %s AND (c.amount <> c.unit_price * w.pages_held"
            "  + w.render_surcharge * w.surcharges_held"
            " OR c.is_open <> (w.due_at IS NOT NULL) OR w.status = 'running' AND NOT c.is_open"
            " OR NOT c.is_open AND c.amount - c.refunded <> c.unit_price * w.pages_billed"
            "  + w.render_surcharge * w.pages_rendered)",
            bounds,
        ):
            yield f"Crawl {public_id} disagrees with its charge."


@audit.check
def crawl_counters_match_their_rows() -> Iterator[str]:
    def visits(*outcomes: Outcome) -> str:
        listed = ", ".join(str(outcome.value) for outcome in outcomes)
        return (
            f"(SELECT count(*) FROM crawls_visit WHERE crawl_id = w.id AND outcome IN ({listed}))"
        )

    found = "SELECT count(*) FROM crawls_found WHERE crawl_id = w.id"
    for bounds in audit.id_ranges(Crawl, 20):
        for (public_id,) in sql.fetch_all(
            "SELECT public_id FROM crawls_crawl w WHERE id BETWEEN %s AND %s AND NOT expired"
            f" AND (pages_billed <> {visits(*BILLED)} OR pages_failed <> {visits(*NOT_LOADED)}"
            f" OR pages_fetched <> {visits(Outcome.LOADED, *NOT_LOADED)}"
            " OR pages_rendered <>"
            "  (SELECT count(*) FROM crawls_visit WHERE crawl_id = w.id AND rendered)"
            f" OR links_stored <> ({found}) OR items_found <> ({found} AND kept))",
            bounds,
        ):
            yield f"The counters of crawl {public_id} disagree with its pages."

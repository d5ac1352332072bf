"""Every hold of an import has a job that will close it, and pays for that job's batches alone."""

from collections.abc import Iterator

from core import audit
from core.db import sql
from imports.models import Import


@audit.check
def open_holds_have_unfinished_imports() -> Iterator[str]:
    for (charge_id,) in sql.fetch_all(
        "SELECT id FROM accounts_charge c WHERE is_open AND purpose = 'import' AND NOT EXISTS"
        " (SELECT 1 FROM imports_import WHERE hold_id = c.id AND state = 'QUEUEING'"
        "  AND due_at IS NOT NULL)"
    ):
        yield f"Hold {charge_id} is open, but no import is being queued from it."


@audit.check
def imports_equal_their_holds() -> Iterator[str]:
    for bounds in audit.id_ranges(Import, 100):
        for (import_id,) in sql.fetch_all(
            "SELECT i.id FROM imports_import i JOIN accounts_charge c ON c.id = i.hold_id"
            " WHERE i.id BETWEEN %s AND %s AND ("
            " c.amount <> i.accepted * i.unit_price AND (c.amount <> 0 OR i.offered > 0)"
            " OR c.payer_id <> i.account_id"
            " OR c.is_open <> (i.state = 'QUEUEING')"
            " OR NOT c.is_open AND c.released <> c.amount - i.queued * i.unit_price"
            "  + (SELECT coalesce(sum(discount), 0) FROM submissions_batch WHERE charge_id = c.id)"
            " OR i.state IN ('QUEUED', 'FINISHED') AND i.offered <> i.accepted"
            " OR i.ended_at IS NULL AND i.due_at IS NULL"
            " OR i.queued <> (SELECT coalesce(sum(total), 0) FROM submissions_batch"
            "  WHERE charge_id = c.id))",
            bounds,
        ):
            yield f"Import {import_id} disagrees with its hold or its batches."

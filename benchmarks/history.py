"""For `bench_scale`: writes a long history straight into PostgreSQL, with books that add up.

A batch has a name of its own and 100 rows, of which every tenth failed. Half of the batches are
one account's, and a tenth of the accounts are one reseller's customers. Each of those has a host of
its own, and sends one batch to a host that it shares.
"""
# ruff: noqa: E402 - Django is set up before its models are imported.

import json
import sys

import django

django.setup()

from django.contrib import admin
from django.db import connection
from django.urls import reverse

from accounts.access.keys import issue_key
from accounts.models import Account
from core.db import schema
from providers.connections.setup import add_provider
from tests.dashboard import walk
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in

DAYS = 10
OPENING = 10**12
HISTORY = """
CREATE TEMP TABLE plan AS
SELECT n AS id, a.id AS account_id, a.reseller_id AS pool_id, n * 100 - 99 AS first_id,
       CASE WHEN a.reseller_id IS NULL OR n / 2 / {others} = 0 THEN 'shop-' || n / 2 % 20
            ELSE 'client-' || a.id END || '.example.com' AS host,
       now() - interval '{days} days' * (1 - n::float / {batches}) AS at
FROM generate_series(1::bigint, {batches}) n JOIN accounts_account a
  ON a.id = CASE WHEN n % 2 = 0 THEN {largest} ELSE {first_other} + n / 2 % {others} END;

INSERT INTO accounts_charge
  (id, payer_id, pool_id, purpose, unit_price, amount, refunded, released, is_open, created_at)
SELECT id, account_id, pool_id, 'batch', 100, 10000, 1000, 0, false, at FROM plan ORDER BY id;

INSERT INTO accounts_ledgerentry
  (account_id, kind, amount, balance_after, charge_id, note, created_at)
SELECT owner, kind, amount,
       {opening} + sum(amount) OVER (PARTITION BY owner ORDER BY id, amount), id, '', at
FROM plan, unnest(ARRAY[account_id, pool_id]) owner,
     (VALUES ('charge', -10000), ('refund', 1000)) moves(kind, amount)
WHERE owner IS NOT NULL ORDER BY id, amount;

UPDATE accounts_account a SET balance = t.total
FROM (SELECT account_id, sum(amount) AS total FROM accounts_ledgerentry GROUP BY 1) t
WHERE t.account_id = a.id;

INSERT INTO submissions_batch
  (id, account_id, pool_id, charge_id, name, action, idempotency_key, fingerprint, first_id,
   unit_price, status, total, queued, successful, failed, created_at, completed_at)
SELECT id, account_id, pool_id, id, 'Deploy ' || left(md5(id::text), 7), 'update',
       md5(id::text), repeat('0', 64), first_id,
       100, 'PARTIAL', 100, 0, 90, 10, at, at FROM plan ORDER BY id;

INSERT INTO submissions_submission
  (id, account_id, pool_id, batch_id, url, url_hash, status, reason, price,
   submitted_at, updated_at)
SELECT first_id + n, account_id, pool_id, id,
       'https://' || host || '/products/spring-collection/item-' || first_id + n,
       abs(hashint8extended(first_id + n, 0)), 2 + (n % 10 = 0)::int,
       CASE WHEN n % 10 = 0 THEN 'The indexing provider refused this URL.' ELSE '' END, 100, at, at
FROM (SELECT * FROM plan ORDER BY id) p, generate_series(0, 99) n;

INSERT INTO submissions_tally
  (account_id, of_customers, pending, processing, success, failed, cancelled)
SELECT owner, owner <> account_id, 0, 0, count(*) * 90, count(*) * 10, 0
FROM plan, unnest(ARRAY[account_id, pool_id]) owner WHERE owner IS NOT NULL GROUP BY 1, 2;

INSERT INTO submissions_usage
  (account_id, day, host, of_customers, submitted, successful, failed, spent, first_id, last_id)
SELECT owner, at::date, label, owner <> account_id, count(*) * 100, count(*) * 90, count(*) * 10,
       count(*) * 9000, min(first_id), max(first_id) + 99
FROM plan, LATERAL (VALUES (account_id, host), (account_id, '/own'),
                           (pool_id, host), (pool_id, '/customers')) AS counted(owner, label)
WHERE owner IS NOT NULL GROUP BY 1, 2, 3, 4;

SELECT setval('accounts_charge_id_seq', {batches}), setval('submissions_batch_id_seq', {batches}),
       setval('submissions_submission_id_seq', {batches} * 100);
"""


def main(rows: int) -> None:
    schema.migrate()
    add_provider("indexnow", {"endpoint": "http://127.0.0.1:1"})  # No worker runs to call it.
    people = {
        role: AccountFactory(name=role, role=role, credits=OPENING // 100)
        for role in ("admin", "customer", "reseller")
    }
    count = max(10, rows // 1000)
    others = Account.objects.bulk_create(
        Account(name=f"account-{n}", reseller=people["reseller"] if n % 10 == 0 else None)
        for n in range(count)
    )
    with connection.cursor() as cursor:
        cursor.execute("SET enable_seqscan = on; SET maintenance_work_mem = '1GB'")
        cursor.execute(
            "INSERT INTO accounts_ledgerentry (account_id, kind, amount, balance_after, note,"
            " created_at) SELECT id, 'adjustment', %s, %s, '', now() - interval '30 days'"
            " FROM accounts_account WHERE id >= %s",
            [OPENING, OPENING, others[0].pk],
        )
        # Building the indexes afterwards is several times quicker than keeping them up.
        cursor.execute("SELECT indexname, indexdef FROM pg_indexes WHERE indexname LIKE 'rows_by%'")
        indexes = dict(cursor.fetchall())
        cursor.execute(f"DROP INDEX {', '.join(indexes)}")
        sizes = {"days": DAYS, "batches": rows // 100, "opening": OPENING, "others": count}
        ids = {"largest": people["customer"].pk, "first_other": others[0].pk}
        cursor.execute(HISTORY.format(**sizes, **ids))
        for statement in (*indexes.values(), "VACUUM ANALYZE", "CHECKPOINT"):
            cursor.execute(statement)
    pages = _pages()
    print(json.dumps({role: _visitor(account, pages[role]) for role, account in people.items()}))


def _visitor(account: Account, pages: list[str]) -> dict[str, object]:
    cookies = {name: morsel.value for name, morsel in signed_in(account).cookies.items()}
    return {"key": issue_key(account), "cookies": cookies, "pages": pages}


def _pages() -> dict[str, list[str]]:
    """For each role, every page whose address names no object."""
    patterns = walk.page_patterns()
    routes = [
        route
        for route in walk.declared_routes()
        if route.post is None and not route.query and route.audience != walk.PUBLIC
        if not patterns[route.name].pattern.regex.groupindex
    ]
    lists = [f"admin:{m._meta.app_label}_{m._meta.model_name}" for m in admin.site._registry]
    return {
        "admin": [reverse("admin:index"), *(reverse(f"{name}_changelist") for name in lists)],
        **{
            role: [route.path({}) for route in routes if role in route.audience.value.split()]
            for role in ("customer", "reseller")
        },
    }


if __name__ == "__main__":
    main(int(sys.argv[1]))

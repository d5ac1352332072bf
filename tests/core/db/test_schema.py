"""A new database is built from the models, and an old one by migrations. They must not differ."""

import json

from tests.support.service import crawlme
from tests.support.stores import Stores

DESCRIBE = """
import json, re
from django.db import connection
from core.db import sql

def definitions(table):
    '''Names are left out: Django derives them from names that a column once had.'''
    if sql.POSTGRES:
        found = sql.fetch_all(
            "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = %s::regclass"
            " UNION ALL"
            " SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = %s::regclass"
            " UNION ALL SELECT tgname FROM pg_trigger"
            " WHERE tgrelid = %s::regclass AND NOT tgisinternal",
            [table] * 3,
        )
    else:
        found = sql.fetch_all(
            "SELECT sql FROM sqlite_master WHERE tbl_name = %s AND type <> 'table' AND sql > ''",
            [table],
        )
    return sorted(re.sub(r"INDEX \\S+", "INDEX", row[0]) for row in found)

def describe(table, cursor, look=connection.introspection):
    columns = look.get_table_description(cursor, table)
    rules = look.get_constraints(cursor, table).values()
    return {
        "columns": {c.name: [c.type_code, c.display_size, c.null_ok, c.default] for c in columns},
        "rules": sorted(json.dumps(rule, sort_keys=True) for rule in rules),
        "definitions": definitions(table),
        "rows": sql.fetch_one(f"SELECT count(*) FROM {table}")[0],
    }

with connection.cursor() as cursor:
    print(json.dumps({t: describe(t, cursor) for t in connection.introspection.table_names()}))
"""


def described(stores):
    return json.loads(crawlme("shell", "-v0", "-c", DESCRIBE, stores=stores).stdout)


def test_a_new_database_is_what_the_migrations_would_make(new_stores):
    migrated = Stores.create()
    crawlme("migrate", stores=migrated)
    crawlme("shell", "-c", "from core.db import schema; schema.migrate()", stores=new_stores)

    expected, found = described(migrated), described(new_stores)
    migrated.destroy()

    assert found.keys() == expected.keys() > {"accounts_ledgerentry"}
    for table, description in expected.items():
        assert found[table] == description, table

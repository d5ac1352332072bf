"""Turns a backup into the database that its release had: no later migration is applied.

Every time in it moves by whole days, so that it was written one to two days ago.
"""

import gzip
import io
import json
import re
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from unittest import mock

import django

MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d:[\d.]+(?:\+00:00)?)?")


def header_of(backup):
    with gzip.open(backup) as lines:
        return json.loads(next(lines))


def from_yesterday(backup):
    age = datetime.now(UTC) - datetime.fromisoformat(header_of(backup)["written_at"])
    days = timedelta(age.days - 1)

    def moved(value):
        if isinstance(value, list):
            return list(map(moved, value))
        if isinstance(value, dict):
            return {name: moved(item) for name, item in value.items()}
        if isinstance(value, str) and (moment := MOMENT.fullmatch(value)):
            return f"{date.fromisoformat(moment[1]) + days}{moment[2] or ''}"
        return value

    with gzip.open(backup) as lines:
        text = "".join(json.dumps(moved(json.loads(line))) + "\n" for line in lines)
    return gzip.compress(text.encode())


def main(backup):
    django.setup()
    from core.db import schema, sql
    from crawlme.ops.backup import load

    def as_its_migrate_command_did(_):
        sql.install_functions()
        sql.make_append_only("accounts_ledgerentry")

    with (
        mock.patch.object(schema.History, "migrate_to_this_release", as_its_migrate_command_did),
        mock.patch.object(load, "encrypt_again"),
    ):
        load.load(io.BytesIO(from_yesterday(backup)), is_current=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

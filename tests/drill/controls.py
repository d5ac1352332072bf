"""Copies of the product with one safeguard taken out, to show that the drill notices."""

import shutil
import sys

from tests.support.service import MANAGE, ROOT

REMOVALS = {
    # A worker that has lost its lease settles all the same.
    "lease-check": (
        "submissions/queue/dispatch/settle.py",
        " if (call.delivery.pk, call.delivery.turn) in held",
        "",
    ),
    # Two workers change one batch's counters at once. Only PostgreSQL has row locks.
    "batch-lock": ("submissions/ending.py", " ORDER BY id {sql.LOCK}", " ORDER BY id"),
}


def program_without(safeguard, folder):
    if safeguard is None:
        return MANAGE
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "tests", "docker"))
    path, old, new = REMOVALS[safeguard]
    source = (folder / path).read_text()
    assert source.count(old) == 1
    (folder / path).write_text(source.replace(old, new))
    return [sys.executable, str(folder / "manage.py")]

import copy

import pytest

from tests.contract import comparison, tour
from tests.contract.changes import ALLOWED
from tests.contract.installation import ROOT, installed

pytestmark = pytest.mark.once

ADVICE = """Programs that follow the docs would notice these. If that is meant, say so in
CHANGELOG.md, and list each in tests/contract/changes.py."""


def test_documented_programs_still_work():
    with installed() as installation:
        document, answers = tour.take(installation)
    recorded = comparison.recorded()
    found = comparison.differences(recorded, (document, answers))

    unlisted = comparison.unlisted(found, ALLOWED)
    shown = (f"{where}: {was!r:.300} -> {now!r:.300}" for where, (was, now) in unlisted.items())
    assert not unlisted, "\n".join([ADVICE, *shown])
    unused = [place for place in ALLOWED if comparison.unlisted(found, [place]) == found]
    assert not unused, "These allow a difference that is not there"
    assert not unrecorded(document, recorded[1]), "Add to tour.py; run `python -m tests.contract`"


def unrecorded(document, answers):
    succeeded = {
        step.partition(" (")[0] for step, answer in answers.items() if answer.get("status", 0) < 300
    }
    routes = {f"{verb.upper()} {path}" for path, one in document["paths"].items() for verb in one}
    return (routes | {f"EVENT {kind}" for kind in document["webhooks"]}) - succeeded


def test_the_changelog_tells_of_each_allowed_difference():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text().split())

    assert [words for words in ALLOWED.values() if not words or words not in changelog] == []


BALANCE = (1, "GET /api/v2/balance", "body", "data")
EXPORT = (1, "GET /api/v2/submissions (csv)", "body")
SCHEMAS = (0, "components", "schemas")


@pytest.mark.parametrize(
    ("place", "edit", "breaks"),
    [
        (BALANCE, lambda data: data.update(currency="credits"), False),
        (BALANCE, lambda data: data.pop("balance"), True),
        (BALANCE, lambda data: data.update(balance=int(data["balance"])), True),
        (EXPORT, lambda file: file["columns"].append("colour"), False),
        (EXPORT, lambda file: file["columns"].insert(0, "colour"), True),
        (EXPORT, lambda file: file["rows"].pop(), True),
        ((0, "paths"), lambda paths: paths.pop("/api/v2/pool"), True),
        ((*SCHEMAS, "Balance"), lambda shape: shape["required"].append("currency"), False),
        ((*SCHEMAS, "Balance"), lambda shape: shape["required"].pop(), True),
        ((*SCHEMAS, "NewBatch"), lambda shape: shape["required"].append("name"), True),
        ((*SCHEMAS, "NewBatch", "properties"), lambda fields: fields.update(colour={}), False),
        ((*SCHEMAS, "NewBatch", "properties", "name"), lambda it: it.update(maxLength=999), False),
        ((*SCHEMAS, "NewBatch", "properties", "name"), lambda it: it.update(maxLength=9), True),
        ((*SCHEMAS, "NewBatch", "properties", "name"), lambda it: it.update(pattern="a"), True),
        ((*SCHEMAS, "NewBatch", "properties", "action"), lambda it: it["enum"].pop(), True),
    ],
)
def test_the_comparison_tells_an_addition_from_a_break(place, edit, breaks):
    before = comparison.recorded()
    part = after = copy.deepcopy(before)
    for key in place:
        part = part[key]
    edit(part)

    assert bool(comparison.differences(before, after)) == breaks

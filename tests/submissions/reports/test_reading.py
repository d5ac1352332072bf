from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from core import options
from submissions import interventions
from submissions.models import Batch, Status
from submissions.purge import purge
from tests.support.accounts import AccountFactory, Api, details_of, error_of
from tests.support.dispatch import drain

pytestmark = pytest.mark.usefixtures("engine")


def submit(api, count, folder="a"):
    urls = [f"https://site-{n % 50}.example/{folder}/{n}" for n in range(count)]
    return api.submit(urls, key=folder).json()["data"]


def ids(page):
    return [row["id"] for row in page["submissions"]]


def test_a_submission_has_exactly_the_documented_fields(api):
    made = submit(api, 1)
    (row_id,) = made["submission_ids"]
    expected = {
        "id": row_id,
        "batch_id": made["batch_id"],
        "account_id": api.account.pk,
        "url": "https://site-0.example/a/0",
        "status": "PENDING",
        "credits_used": 1.0,
        "submitted_at": made["batch"]["created_at"],
        "updated_at": made["batch"]["created_at"],
        "completed_at": None,
    }
    pagination = {"page": 1, "per_page": 25, "total": 1, "total_pages": 1}

    assert api.data(f"submissions/{row_id}") == expected
    assert api.data("submissions") == {"submissions": [expected], "pagination": pagination}
    assert api.data(f"batches/{made['batch_id']}/submissions") == {
        "batch_id": made["batch_id"],
        "submissions": [expected],
        "pagination": pagination,
    }
    detailed = api.data(f"submissions/{row_id}", include="details")
    assert detailed.items() >= (expected | {"reason": None, "not_before": None}).items()


def test_the_list_is_newest_first_across_statuses_and_a_batch_oldest_first(api):
    made = submit(api, 7)
    rows = made["submission_ids"]
    chosen = {Batch.objects.get(): rows[1::2]}
    interventions.end(chosen, Status.CANCELLED, "Not wanted.", api.account)

    pages = [api.data("submissions", per_page=3, page=number) for number in (1, 2, 3, 4)]
    assert [ids(page) for page in pages] == [rows[:3:-1], rows[3:0:-1], rows[:1], []]
    assert pages[3]["pagination"] == {"page": 4, "per_page": 3, "total": 7, "total_pages": 3}
    assert ids(api.data("submissions", status="cancelled")) == rows[5::-2]
    assert ids(api.data("submissions", status="")) == rows[::-1]
    assert api.data("submissions", status="Success")["pagination"]["total_pages"] == 1
    assert ids(api.data(f"batches/{made['batch_id']}/submissions", per_page=3, page=2)) == rows[3:6]


@pytest.mark.parametrize(
    ("given", "page", "per_page"),
    [
        *[("x", 1, 25), ("", 1, 25), ("0", 1, 1), ("-3", 1, 1), (" 007", 7, 7)],
        pytest.param("9" * 5000, 10_000, 100, id="huge"),
        pytest.param("0" * 200_000 + "x", 1, 25, id="read in linear time"),
    ],
)
def test_page_numbers_are_clamped(api, given, page, per_page):
    pagination = api.data("submissions", page=given, per_page=given)["pagination"]

    assert (pagination["page"], pagination["per_page"]) == (page, per_page)


@pytest.mark.parametrize("status", ["done", "\x00", "ſuccess"])
def test_an_unknown_status_is_422(api, status):
    response = api.get("submissions", {"status": status})

    assert error_of(response) == (422, "VALIDATION_ERROR")
    assert details_of(response) == {"field": "status"}


def test_who_sees_what(audited):
    agency, rival = map(Api, AccountFactory.create_batch(2, role="reseller"))
    client, sibling = map(Api, AccountFactory.create_batch(2, reseller=agency.account))
    admin = Api(AccountFactory(role="admin"))
    made = {owner: submit(owner, 1) for owner in (client, agency, sibling, rival, admin)}

    for viewer in made:
        visible = [sibling, agency, client] if viewer is agency else [viewer]
        listed = viewer.data("submissions")
        assert ids(listed) == [made[owner]["submission_ids"][0] for owner in visible]
        assert listed["pagination"]["total"] == len(visible)
        for owner, batch in made.items():
            for path, number in (
                ("batches/{}", batch["batch_id"]),
                ("batches/{}/submissions", batch["batch_id"]),
                ("submissions/{}", batch["submission_ids"][0]),
            ):
                response = viewer.get(path.format(number))
                assert response.status_code == (200 if owner in visible else 404)
                if owner not in visible:
                    assert response.content == viewer.get(path.format(10**17)).content


def test_the_purge_takes_only_old_finished_rows_and_leaves_the_summary(api, site):
    done = api.submit(site.urls(2)).json()["data"]
    drain()
    waiting = submit(api, 1)
    summary = api.data(f"batches/{done['batch_id']}")

    with time_machine.travel(timezone.now() + timedelta(days=13)) as clock:
        assert purge() == 0
        clock.shift(timedelta(days=2))
        assert purge() == 2

    assert api.data(f"batches/{done['batch_id']}") == summary
    assert api.data(f"batches/{done['batch_id']}/submissions")["pagination"]["total"] == 0
    assert error_of(api.get(f"submissions/{done['submission_ids'][0]}")) == (404, "NOT_FOUND")
    assert ids(api.data("submissions")) == waiting["submission_ids"]


def test_query_counts_do_not_depend_on_the_batch_size(audited, monkeypatch):
    monkeypatch.setattr(options, "CACHE_SECONDS", 3600)

    def counts(size):
        api = Api(AccountFactory(credits=10**6))
        api.get("balance")
        with CaptureQueriesContext(connection) as queries:
            made = submit(api, size)
        found = [len(queries)]
        batch, row = made["batch_id"], made["submission_ids"][0]
        for path in (
            "balance",
            f"batches/{batch}",
            f"submissions/{row}",
            f"batches/{batch}/submissions?per_page=100",
            "submissions?per_page=100",
        ):
            with CaptureQueriesContext(connection) as queries:
                assert api.get(path).status_code == 200
            found.append(len(queries))
        return found

    small = counts(1)
    assert small == counts(1000)
    assert small[1:] == [1, 2, 2, 3, 3]

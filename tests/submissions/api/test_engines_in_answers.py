"""An order names engines, and details say which were promised and told, and why a URL waits."""

import json
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from providers.models import Provider
from tests.support.accounts import details_of, error_of
from tests.support.dispatch import drain, work
from tests.support.pages import csv_rows
from tests.support.webhooks import Receiver, send_webhooks

pytestmark = pytest.mark.usefixtures("engine")

ROW_FIELDS = {"id", "batch_id", "account_id", "url", "status", "credits_used"}
ROW_FIELDS |= {"submitted_at", "updated_at", "completed_at"}


def submit(api, urls, **choices):
    response = api.submit(urls, **choices)
    assert response.status_code == 201, response.content
    return f"batches/{response.json()['data']['batch_id']}"


def first_row(api, batch, **query):
    return api.data(f"{batch}/submissions", **query)["submissions"][0]


def test_an_engine_that_cannot_be_told_is_refused_before_any_charge(api, site):
    refused = api.submit(site.urls(1), engines=["google"])
    rehearsed = api.submit(site.urls(1), engines=["google"], dry_run=True).json()["data"]

    assert error_of(refused) == (422, "VALIDATION_ERROR")
    assert details_of(refused)["field"] == "engines"
    assert rehearsed["refusal"]["message"] == refused.json()["error"]["message"]
    assert api.balance == 1000


@pytest.mark.parametrize("engines", ["bing", ["altavista"], [None], [["bing"]], ["bing"] * 21])
def test_engines_are_an_array_of_known_names(api, site, engines):
    assert details_of(api.submit(site.urls(1), engines=engines)) == {"field": "engines"}


def test_a_key_is_bound_to_the_engines_but_not_to_their_spelling(api, site):
    orders = (["bing", "yandex"], ["Yandex", "BING", "bing"], ["bing"])
    statuses = [api.submit(site.urls(1), "k", engines=engines).status_code for engines in orders]

    assert statuses == [201, 200, 409]


def test_details_follow_a_url_from_its_wait_to_its_engines(api, engine, site):
    with Receiver() as receiver:
        receiver.subscribe(api)
        batch = submit(api, site.urls(2), engines=["bing"])
        Provider.objects.update(is_active=False)
        work()
        row, summary = first_row(api, batch, include="details"), api.data(batch, include="details")
        line = csv_rows(api.get(f"{batch}/submissions?format=csv"))[0]

        assert (row["engines_promised"], row["engines_told"]) == (["bing"], [])
        assert summary["waits"] == [{"reason": row["wait_reason"], "count": 2}]
        assert summary["by_engine"] == [{"engine": "bing", "promised": 2, "told": 0}]
        assert (line["engines_promised"], line["wait_reason"]) == ('["bing"]', row["wait_reason"])
        assert "indexnow" not in json.dumps([row, summary, line]).lower()

        engine.provider.save()
        drain()
        with time_machine.travel(timezone.now() + timedelta(days=1)):
            send_webhooks()
            (ended,) = receiver.events("batch.ended")
    row, summary = first_row(api, batch, include="details"), api.data(batch, include="details")

    assert (row["status"], row["wait_reason"], summary["waits"]) == ("SUCCESS", None, [])
    assert "bing" in row["engines_told"]
    assert {"engine": "bing", "promised": 2, "told": 2} in summary["by_engine"]
    assert (ended["data"]["engines"], ended["data"]["by_engine"]) == (
        ["bing"],
        summary["by_engine"],
    )
    assert first_row(api, batch).keys() == ROW_FIELDS
    assert not api.data(batch).keys() & {"engines", "by_engine", "waits"}


def test_a_resubmission_keeps_its_engines_unless_it_names_others(api, site):
    def resubmitted(batch, **choices):
        api.post(f"{batch}/cancel")
        answer = api.post(f"{batch}/resubmit", {"include_cancelled": True, **choices})
        return f"batches/{answer.json()['data']['batch_id']}"

    kept = resubmitted(submit(api, site.urls(1), engines=["bing"]))
    changed = resubmitted(kept, engines=["yandex"])
    dropped = resubmitted(changed, engines=[])

    named = [api.data(batch, include="details")["engines"] for batch in (kept, changed, dropped)]
    assert named == [["bing"], ["yandex"], []]

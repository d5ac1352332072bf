"""POST /watches/{id}/rounds."""

import pytest

from core.options import set_option
from watches import sending


@pytest.fixture
def watched(site, watch):
    """With a cap of 0, and three new pages."""
    site.lists("/s.xml", "/old")
    watched = watch(spending_cap=0)
    watched.run_due()
    site.lists("/s.xml", "/old", "/a", "/b", "/c")
    return watched


def order(watched, key="", **body):
    headers = {"Idempotency-Key": key} if key else {}
    return watched.api.post(f"{watched.path}/rounds", body, headers=headers)


def test_changes_wait_for_a_round_whose_maximum_covers_them_all(watched, api):
    assert watched.run_now() == []
    assert watched["held_reason"].startswith("The cap is 0")

    for too_little in ({"max_cost": 2.99}, {"max_cost": 50, "dry_run": True}):
        assert order(watched, **too_little).status_code == 202
        assert watched.run_due() == []
        assert (watched.last_round["ready"], watched.last_round["ready_cost"]) == (3, 3)

    order(watched, max_cost=3)
    assert sorted(watched.run_due()) == ["/a", "/b", "/c"]
    assert (watched.last_round["credit_cost"], api.balance, watched["held"]) == (3, 997, 0)


def test_a_dry_run_sends_nothing_where_urls_are_free(watched):
    set_option("url_price", "0")
    order(watched, max_cost=0, dry_run=True)

    assert (watched.run_due(), watched["held"]) == ([], 3)


def test_a_price_that_rises_during_the_round_cannot_pass_its_maximum(watched, api, monkeypatch):
    set_option("maximum_batch_size", 1)
    weigh = sending._weigh_order
    monkeypatch.setattr(
        sending, "_weigh_order", lambda *given: (weigh(*given), set_option("url_price", "1.25"))
    )
    order(watched, max_cost=3)

    assert (len(watched.run_due()), api.balance, watched["held"]) == (2, 997.5, 1)


def test_a_repeat_is_the_same_round_and_another_has_to_wait(watched, api):
    first = order(watched, "deploy", max_cost=3).json()["data"]["id"]

    assert order(watched, "other", max_cost=3).json()["error"]["code"] == "ROUND_RUNNING"
    watched.run_due()
    assert order(watched, "deploy", max_cost=3).json()["data"]["id"] == first
    assert order(watched, "deploy", max_cost=4).json()["error"]["code"] == "IDEMPOTENCY_CONFLICT"
    assert order(watched, max_cost=3, dryrun=True).status_code == 422
    assert (watched["checking"], api.balance) == (False, 997)

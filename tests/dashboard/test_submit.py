from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from core.options import set_option
from submissions.models import Batch, Submission
from tests.support.accounts import AccountFactory
from tests.support.concurrency import race
from tests.support.dispatch import drain
from tests.support.pages import press, signed_in, text_of

PASTED = "URL\nhttps://a.test/1\nhttps://A.test/1#top\na.test/2\nhttps://a.test/3"
CONFIRM = "Submit 2 URLs"


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True, credits=10)


@pytest.fixture
def client(account):
    return signed_in(account)


def balance(account):
    account.refresh_from_db()
    return account.balance / 100


def preview(client, text=PASTED, **more):
    return client.post("/submit", {"urls": text, **more})


def test_the_cost_and_each_reason_are_shown_before_any_charge(client, account):
    shown = text_of(preview(client))

    assert "URLs to submit 2 Invalid 1 Duplicates 1 Cost in credits 2" in shown
    assert "a.test/2 It does not start with http:// or https:// and a host. Invalid" in shown
    assert "https://a.test/1 It is in this list already. Duplicate" in shown
    assert (balance(account), Batch.objects.count()) == (10, 0)


def test_a_double_click_charges_once(client, account):
    set_option("duplicate_window_seconds", 0)
    shown = preview(client)
    clients = [signed_in(account) for _ in range(3)]

    answers = race(*(lambda one=one: press(one, shown, CONFIRM) for one in clients))

    assert {answer.request["PATH_INFO"] for answer in answers} == {
        f"/batches/{Batch.objects.get().pk}"
    }
    assert balance(account) == 8


def test_two_previews_of_one_list_at_different_costs_charge_once(client, account):
    dearer = preview(client)
    set_option("url_price", "0.5")
    press(client, preview(client), CONFIRM)

    assert "charged only once" in text_of(press(client, dearer, CONFIRM))
    assert balance(account) == 9


def test_a_list_that_succeeded_is_charged_again_only_when_asked_to(client, account):
    press(client, preview(client), CONFIRM)
    drain()

    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        again = preview(client)
        assert "You submitted this same list" in text_of(again)
        assert b'name="confirm"' not in again.content

        wanted = press(client, again, "Include what succeeded")
        answers = [text_of(press(client, wanted, CONFIRM)) for _ in range(2)]
    assert ["charged only once" in answer for answer in answers] == [False, True]
    assert balance(account) == 6


def test_a_list_pasted_again_sends_what_failed_and_the_old_batch_stops_offering_it(audited):
    account = AccountFactory(sandbox=True, credits=10)
    client, text = signed_in(account), "https://a.test/1\nhttps://a.test/fail/2"
    old = press(client, preview(client, text), CONFIRM).request["PATH_INFO"]
    drain()
    assert "Resubmit" in text_of(client.get(old))

    new = press(client, preview(client, text), "Submit 1 URL")

    assert "1 URL is queued. Your balance is 8." in text_of(new)
    assert [row.url for row in Batch.objects.latest("pk").rows] == ["https://a.test/fail/2"]
    assert "Resubmit" not in text_of(client.get(old))


def test_what_is_under_way_is_left_out_however_old_it_is(client, account):
    press(client, preview(client, start_at=timezone.now().date() + timedelta(9)), CONFIRM)

    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        shown = preview(client, f"{PASTED}\nhttps://a.test/4")
        press(client, shown, "Submit 1 URL")

    assert "https://a.test/3 It is already under way." in text_of(shown)
    assert balance(account) == 7


def test_nobody_pays_for_more_than_was_shown(client, account):
    shown = preview(client)

    edited = press(client, shown, CONFIRM, urls="https://a.test/other")
    set_option("url_price", 2)
    dearer = press(client, shown, CONFIRM)

    assert "The list has changed" in text_of(edited)
    assert "more than was shown" in text_of(dearer)
    assert balance(account) == 10
    press(client, dearer, CONFIRM)
    assert balance(account) == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("just words", "It holds no URLs"),
        ("https://a.test/\0", "Null characters"),
        ("\n".join(f"https://a.test/{n}" for n in range(11)), "the balance is 10"),
        ("\n".join(f"https://a.test/{n}" for n in range(1001)), "one batch takes 1,000"),
    ],
    ids=["words", "nul", "poor", "long"],
)
def test_after_an_error_the_text_is_still_there(client, text, cause):
    answer = preview(client, text)

    assert cause in text_of(answer)
    assert f"{text}</textarea>" in answer.content.decode()
    assert b'name="confirm"' not in answer.content


def test_two_url_columns_are_never_both_charged_unasked(client):
    asked = preview(client, "From\tTo\nhttps://a.test/from\thttps://a.test/to")
    assert b'name="confirm"' not in asked.content

    press(client, press(client, asked, "Preview these", columns=2), "Submit 1 URL")

    assert Submission.objects.get().url == "https://a.test/to"


def test_a_live_account_without_a_provider_is_told_how_to_get_one(audited):
    client = signed_in(AccountFactory())

    refused = preview(client)

    assert "nothing was charged" in text_of(refused)
    assert "crawlme add_provider" in text_of(client.get("/overview"))

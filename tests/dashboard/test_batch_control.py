from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.utils import timezone
from lxml import html

from core.options import set_option
from submissions.models import Batch
from submissions.queue.dispatch.worker import deliver_due
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.pages import signed_in, text_of

pytestmark = pytest.mark.once
URLS = [f"https://shop.example/fail/{number}" for number in range(6)]


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True)


def fields_of(response):
    [form] = html.fromstring(response.text).xpath("//main//form")
    return dict(form.form_values())


def test_a_pasted_list_is_named_paced_and_then_hurried(account):
    user, day = signed_in(account), timezone.now().date() + timedelta(days=2)
    form = {"urls": "\n".join(URLS), "name": "Spring", "spread_days": 3, "start_at": day}

    preview = user.post("/submit", form)
    page = user.post("/submit", fields_of(preview) | {"confirm": 1})["Location"]
    deliver_due()
    assert "the last of 3 shares" in text_of(preview)
    assert Batch.objects.values_list("name", "queued").get() == ("Spring", 6)

    user.post(f"{page}/edit", {"name": "Summer", "send_now": 1})
    deliver_due()
    assert Batch.objects.values_list("name", "queued").get() == ("Summer", 0)


@pytest.mark.parametrize(
    ("pace", "cause"),
    [({"per_day": 1, "spread_days": 2}, "not both"), ({"start_at": "9999-01-01"}, "start sooner")],
)
def test_an_impossible_pace_is_explained_before_any_charge(account, pace, cause):
    answer = signed_in(account).post("/submit", {"urls": URLS[0], **pace})

    assert cause in text_of(answer)
    assert 'name="confirm"' not in answer.text


def test_cancelling_shows_the_refund(account):
    batch_id = Api(account).submit(URLS).json()["data"]["batch_id"]

    shown = text_of(signed_in(account).post(f"/batches/{batch_id}/cancel", follow=True))

    assert "6 URLs are cancelled. Credits refunded: 6." in shown
    assert "Cancel what is waiting" not in shown


def test_resubmitting_charges_once_and_no_more_than_was_shown(account):
    api, user = Api(account), signed_in(account)
    page = f"/batches/{api.submit(URLS).json()['data']['batch_id']}/resubmit"
    drain()
    form = fields_of(user.get(page))
    set_option("url_price", 2)

    dearer = user.post(page, form)
    assert ("more than was shown" in text_of(dearer), api.balance) == (True, 1000)

    first, again = (user.post(page, fields_of(dearer)) for _ in range(2))
    assert (first.status_code, api.balance) == (302, 988)
    assert "Resubmitted before as batch" in text_of(again)


def test_a_drips_page_gives_its_schedule_and_its_resubmission_offers_the_pace(account):
    urls = [f"https://shop.example/{number}" for number in range(28)]
    with time_machine.travel(datetime(2031, 3, 1, 9, tzinfo=UTC), tick=False):
        user = signed_in(account)
        page = f"/batches/{Api(account).submit(urls, per_day=2).json()['data']['batch_id']}"
        deliver_due()
        shown = text_of(user.get(page))
        user.post(f"{page}/cancel")
        offered = user.get(f"{page}/resubmit?cancelled")
        again = user.post(f"{page}/resubmit?cancelled", fields_of(offered), follow=True)

    for text in (shown, text_of(again)):
        assert "Pace 2 URLs a day Next share 2 URLs on 2 Mar 2031, 09:00" in text
        assert "Last share 14 Mar 2031, 09:00 , in 13 days" in text
    assert fields_of(offered)["per_day"] == "2"

import pytest

from submissions.queue.dispatch.worker import deliver_due
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain


@pytest.fixture
def api(audited):
    return Api(AccountFactory(sandbox=True))


def test_a_sandbox_batch_runs_through_the_queue_to_its_refund(api):
    urls = ["https://a.example/1", "https://b.example/fail/2", "https://a.example/3?next=/fail"]
    batch_id = api.submit(urls).json()["data"]["batch_id"]

    deliver_due()
    assert api.data(f"batches/{batch_id}")["processing"] == 3
    drain()

    rows = api.data("submissions", include="details")["submissions"]
    assert [row["status"] for row in rows] == ["SUCCESS", "FAILED", "SUCCESS"]
    assert "/fail" in rows[1]["reason"]
    assert api.data(f"batches/{batch_id}")["status"] == "PARTIAL"
    assert api.balance == 998

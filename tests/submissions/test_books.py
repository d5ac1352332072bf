"""Whatever happens in whatever order, the audit passes; and the audit can fail."""

from datetime import timedelta

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.utils import timezone
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from accounts import ledger
from accounts.models import Account
from core import audit
from core.db import sql
from core.options import set_option
from providers.adapter import Outcome, Report, Verdict
from submissions.ending import cancel
from submissions.models import Batch
from submissions.purge import purge
from submissions.queue import parcels
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.settle import Call, settle
from tests.support import database
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain

URLS = [f"https://{host}.example/{path}" for host in "ab" for path in ("1", "2", "fail")]


class Books(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        database.reset()
        set_option("rate_limit_per_minute", 1000)
        set_option("maximum_attempts", 2)
        agency = AccountFactory(role="reseller", sandbox=True, credits=12)
        self.apis = [Api(agency), Api(AccountFactory(reseller=agency, credits=20))]
        self.granted = [1200, 2000]
        self.orders, self.leases = [], []
        self.travel = time_machine.travel(timezone.now())
        self.clock = self.travel.start()

    @rule(who=st.integers(0, 1), urls=st.lists(st.sampled_from(URLS), min_size=1, max_size=5))
    def submit(self, who, urls):
        key = f"order-{len(self.orders)}"
        response = self.apis[who].submit(urls, key=key)
        assert response.status_code in (201, 402, 422)
        if response.status_code == 201:
            self.orders.append((who, urls, key, response.json()["data"]["submission_ids"]))

    @precondition(lambda self: self.orders)
    @rule(data=st.data())
    def replay(self, data):
        who, urls, key, ids = data.draw(st.sampled_from(self.orders))
        response = self.apis[who].submit(urls, key=key)
        assert (response.status_code, response.json()["data"]["submission_ids"]) == (200, ids)

    @precondition(lambda self: self.orders)
    @rule(verdicts=st.none() | st.lists(st.sampled_from(Verdict), min_size=6, max_size=6))
    def deliver(self, verdicts):
        """With no verdicts, the worker hangs on to its lease."""
        if lease := claim():
            urls = parcels.urls_of(parcels.read("delivery_id = %s", [lease.delivery.pk]))
            if verdicts is None:
                self.leases.append((lease.delivery, urls))
            else:
                outcomes = dict(zip(URLS, map(Outcome, verdicts), strict=True))
                assert settle(
                    Call(lease.delivery, urls, Report(Outcome(Verdict.UNKNOWN), outcomes))
                )

    @precondition(lambda self: self.leases)
    @rule()
    def lose_a_lease(self):
        self.clock.shift(61)
        assert not settle(Call(*self.leases.pop(), Report(Outcome(Verdict.REJECTED))))

    @precondition(lambda self: self.orders)
    @rule()
    def cancel(self):
        cancel(Batch.objects.latest("pk"))

    @rule(seconds=st.sampled_from([6, 61, 86_401, 15 * 86_400]))
    def wait_and_purge(self, seconds):
        self.clock.shift(timedelta(seconds=seconds))
        purge()

    @rule(
        who=st.integers(0, 1), amount=st.integers(1, 500), price=st.sampled_from(["0", "0.33", "2"])
    )
    def top_up_and_reprice(self, who, amount, price):
        ledger.adjust(self.apis[who].account, amount)
        self.granted[who] += amount
        set_option("url_price", price)

    @invariant()
    def audit_passes(self):
        assert list(audit.breaches()) == []

    def teardown(self):
        self.travel.stop()
        drain()
        self.audit_passes()
        batches = list(Batch.objects.all())
        assert all(batch.completed_at for batch in batches)
        for api, granted in zip(self.apis, self.granted, strict=True):
            paid_for = [b for b in batches if api.account.pk in (b.account_id, b.pool_id)]
            spent = sum(batch.successful * batch.unit_price for batch in paid_for)
            assert Account.objects.get(pk=api.account.pk).balance == granted - spent


def test_the_books_stay_exact(store):
    run_state_machine_as_test(Books, settings=settings(max_examples=15, stateful_step_count=25))


@pytest.mark.parametrize(
    ("planted", "finding"),
    [
        ("UPDATE accounts_account SET balance = balance + 1", "its ledger"),
        ("UPDATE accounts_charge SET refunded = refunded + 1", "ledger entries"),
        ("UPDATE accounts_charge SET unit_price = 7", "refunds disagree"),
        ("UPDATE submissions_batch SET successful = successful + failed, failed = 0", "its rows"),
        ("UPDATE submissions_batch SET status = 'COMPLETED'", "status"),
        ("UPDATE submissions_submission SET status = 2 WHERE status = 3", "its rows"),
        ("UPDATE submissions_submission SET reason = ''", "without a reason"),
        ("DELETE FROM submissions_submission WHERE status = 2", "its rows"),
        ("DELETE FROM submissions_parcel", "not queued"),
        ("DELETE FROM submissions_lane", "no worker"),
        ("UPDATE submissions_tally SET success = 9", "totals"),
        ("UPDATE submissions_usage SET spent = 0 WHERE host = '/own'", "usage"),
        ("UPDATE submissions_usage SET spent = 0 WHERE host <> '/own'", "usage"),
        (
            "INSERT INTO submissions_usage (account_id, day, host, of_customers, submitted,"
            " successful, failed, spent, first_id, last_id)"
            " SELECT id, '2027-01-01', 'a.example', true, 1, 0, 0, 0, 1, 1 FROM accounts_account",
            "usage",
        ),
        (
            "INSERT INTO accounts_ledgerentry (account_id, kind, amount, balance_after, note,"
            " created_at) SELECT id, 'refund', 0, 5, '', created_at FROM accounts_account",
            "does not follow",
        ),
    ],
)
def test_the_audit_catches_a_planted_breach(store, planted, finding, capsys):
    api = Api(AccountFactory(sandbox=True))
    api.submit(URLS[:3])
    drain()
    api.submit(URLS[3:])
    call_command("audit")

    sql.execute(planted)

    with pytest.raises(CommandError) as failure:
        call_command("audit")
    assert failure.value.returncode == 1
    assert finding in capsys.readouterr().out

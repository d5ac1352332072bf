"""The runner itself, on webhook messages with work of the test's own."""

import threading
import time
from dataclasses import replace

import pytest
from django.utils import timezone

from accounts.models import Role
from core.jobs import purging
from core.jobs.leases import LeaseLost
from core.jobs.shares import Shares
from tests.support.accounts import AccountFactory
from tests.support.stores import wait_until
from webhooks.models import Endpoint, Message
from webhooks.sending import SENDING


def jobs_for(account, count):
    endpoint = Endpoint.objects.create(account=account)
    Message.objects.bulk_create(Message(endpoint=endpoint) for _ in range(count))


def test_tenants_take_turns_at_one_thread_and_so_do_a_resellers_customers(audited, monkeypatch):
    reseller = AccountFactory(role=Role.RESELLER)
    oak, ash, alone = (AccountFactory(reseller=each) for each in (reseller, reseller, None))
    for account in (oak, ash, alone):
        jobs_for(account, 4)
    order = []

    def work(lease):
        order.append(lease.job.endpoint.account)
        lease.delete()

    kind = replace(SENDING, work=work, threads=1, share=1, turn_seconds=0)
    begin = kind.turns._begin

    def begin_and_fall_behind(*turn):
        """As on a busy machine, a turn ends its first job before its starter has gone on."""
        begin(*turn)
        time.sleep(0.05)

    monkeypatch.setattr(kind.turns, "_begin", begin_and_fall_behind)
    kind.turns.start()
    wait_until(lambda: not Message.objects.exists())
    kind.turns.finish()

    assert order[:8] == [oak, alone, ash, alone] * 2


def test_a_few_floods_leave_threads_for_tenants_that_have_none():
    shares = Shares(threads=16, share=7)
    for tenant in (1, 2, 3):
        while shares.has_room(tenant):
            shares.take(tenant)

    assert shares.held == {1: 7, 2: 1, 3: 1}
    assert shares.has_room(4)


def test_a_slice_is_over_only_for_one_who_would_get_its_thread(audited):
    small, flood = AccountFactory(), AccountFactory()
    jobs_for(small, 1)
    jobs_for(flood, 2)
    leases, released = {}, threading.Event()

    def work(lease):
        leases[lease.job.endpoint.account] = lease
        released.wait()
        lease.delete()

    kind = replace(SENDING, work=work, threads=8, share=1, turn_seconds=0)
    try:
        kind.turns.start()
        wait_until(lambda: len(leases) == 2)
        assert (leases[small].over(), leases[flood].over()) == (False, True)
    finally:
        released.set()
        wait_until(lambda: not Message.objects.exists())
        kind.turns.finish()


def test_jobs_claimed_together_are_fenced_one_by_one(account):
    jobs_for(account, 3)
    together = replace(SENDING, batch=10).claim()
    first, *others = together.jobs
    Message.objects.filter(pk=first.pk).update(due_at=timezone.now())
    assert SENDING.claim().jobs == [first]

    with pytest.raises(LeaseLost):
        together.of(first).release()
    assert set(together.held) == set(others)


def test_a_purge_goes_on_where_its_slice_ended(account, monkeypatch):
    monkeypatch.setattr(purging, "SLICE_SECONDS", 0)
    monkeypatch.setattr(purging, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(purging.Purge, "wake", lambda _: None)
    jobs_for(account, 5)

    @purging.Purge
    def purge():
        yield 0
        yield from purging.in_pieces(Message.objects.all())

    assert [purge() for _ in range(4)] == [0, 2, 2, 1]

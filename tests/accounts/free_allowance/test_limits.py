from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from accounts import ledger
from accounts.free_allowance import fetches, limits, storage
from accounts.free_allowance.fetches import FetchesUsedUp, Share
from accounts.models import Role
from core.options import set_option
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in

pytestmark = pytest.mark.usefixtures("audited")
STARTER, FULL = (5000, 20 * 2**20), (1_000_000, 5000 * 2**20)


def limits_of(account):
    tenant = limits.standing(account.pk)
    return tenant.fetch_limit, tenant.storage_limit


def test_it_grows_with_the_first_real_credits_and_stays_when_they_are_gone():
    account = AccountFactory(credits=0)
    assert limits_of(account) == STARTER
    ledger.adjust(account, 100)
    ledger.adjust(account, -100)
    assert limits_of(account) == FULL


def test_sandbox_credits_and_a_customers_allowance_are_not_real_credits():
    reseller = AccountFactory(role=Role.RESELLER, credits=0)
    customer = AccountFactory(reseller=reseller, credits=500)
    assert limits_of(AccountFactory(sandbox=True)) == limits_of(customer) == STARTER
    ledger.adjust(reseller, 100)
    assert limits_of(customer) == FULL


def test_a_resellers_customers_share_one_count_which_starts_anew_each_day():
    set_option("free_fetches_per_day", 10)
    reseller = AccountFactory(role=Role.RESELLER)
    one, other = AccountFactory.create_batch(2, reseller=reseller)
    fetches.take(one.pk, 6)
    with pytest.raises(FetchesUsedUp, match="needs 5 of today's 10 free fetches, and 4 are left"):
        fetches.take(other.pk, 5)
    storage.keep(other.pk, 700)
    assert (fetches.left(reseller.pk), fetches.left(AccountFactory().pk)) == (4, 10)
    with time_machine.travel(timezone.now() + timedelta(1)):
        assert fetches.left(one.pk) == 10
        fetches.take(other.pk)
        assert fetches.left(one.pk) == 9
        assert limits.standing(one.pk).kept_bytes == 700


def test_monitoring_leaves_some_for_other_work_and_unproved_hosts_get_less(account):
    set_option("free_fetches_per_day", 100)
    assert [fetches.left(account.pk, share) for share in Share] == [100, 80, 10]
    fetches.count(account.pk, 7, Share.UNPROVED)
    assert [fetches.left(account.pk, share) for share in Share] == [93, 73, 3]
    fetches.count(account.pk, 72, Share.MONITORING)
    assert [fetches.left(account.pk, share) for share in Share] == [21, 1, 1]


def test_the_operator_sees_one_tenants_use_and_gives_it_its_own_limits():
    account = AccountFactory(credits=0)
    fetches.take(account.pk, 1234)
    admin = signed_in(AccountFactory(role=Role.ADMIN))
    page = f"/admin/accounts/account/{account.pk}/change/"
    assert "1,234 of 5,000 fetches today" in admin.get(page).text
    form = {"name": account.name, "role": account.role}
    saved = admin.post(page, form | {"free_fetches_per_day": 9000, "free_storage_mb": 0})
    assert saved.status_code == 302
    assert limits_of(account) == (9000, 0)

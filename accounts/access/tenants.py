"""A tenant is a reseller with its customers, or an account that has no reseller."""

from contextlib import AbstractContextManager

from accounts.models import Account
from core.jobs import web


def tenant_of(account_id: int) -> int:
    return Account.objects.values_list("reseller", flat=True).get(pk=account_id) or account_id


def slow_request(account_id: int) -> AbstractContextManager[None]:
    """Around whatever a request does that takes seconds, or waits on a customer's host."""
    return web.slow_request(tenant_of(account_id))

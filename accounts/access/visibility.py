"""The one rule for which rows a principal sees, by API, on a page or in an export.

It sees its own account's. A reseller also sees its customers' work, and may stop it, but spends on
it only from within the customer's account. A key that is kept to some hosts sees only what lies
wholly on them. Whatever it does not see is not found.
"""

from typing import Any, TypeVar

from django.db.models import Model, Q, QuerySet

from accounts.access.declarations import Visibility
from accounts.access.principals import NotAllowed, Principal
from accounts.models import Account
from core.errors import NotFound

__all__ = ["Visibility", "accounts", "find", "find_own", "narrowed", "on_hosts", "sees", "visible"]

Row = TypeVar("Row", bound=Model)


def visible(principal: Principal, rows: type[Row] | QuerySet[Row]) -> QuerySet[Row]:
    rows = rows._default_manager.all() if isinstance(rows, type) else rows
    declared = _declared(rows.model)
    rows = on_hosts(principal, rows, url=declared.url, hosts=declared.hosts)
    if declared.is_work and principal.is_reseller:
        return rows.filter(declared.kept, account__in=accounts(principal))
    return rows.filter(declared.kept, account=principal.account_id)


def find(principal: Principal, rows: type[Row] | QuerySet[Row], **lookup: Any) -> Row:
    seen = visible(principal, rows)
    storable = all(str(value).isprintable() for value in lookup.values())
    if not storable or (row := seen.filter(**lookup).first()) is None:
        raise _declared(seen.model).not_found()
    return row


def find_own(principal: Principal, rows: type[Row] | QuerySet[Row], **lookup: Any) -> Row:
    """For whatever spends on the row's account."""
    row = find(principal, rows, **lookup)
    if row.serializable_value("account") != principal.account_id:
        raise NotAllowed(
            f"This {row._meta.verbose_name} is a customer's. Use the customer's key, or switch to"
            " the customer in the dashboard."
        )
    return row


def on_hosts(
    principal: Principal, rows: QuerySet[Row], *, url: str = "", hosts: str = ""
) -> QuerySet[Row]:
    """The rule's last part alone, for the rows below one that it sees. Name one of the columns."""
    if not principal.hosts:
        return rows
    if url:
        return rows.filter(Q((f"{url}__regex", principal.hosts.url_pattern)))
    if hosts:
        return rows.filter(Q((f"{hosts}__regex", principal.hosts.list_pattern)))
    return rows.none()


def sees(principal: Principal, row: Any, hosts: str = "") -> bool:
    """The rule for a piece of work that is read already, and names its account's pool.

    `hosts` are the work's, as `Hosts` stores them. They matter only if the principal has any.
    """
    if principal.hosts and not (hosts and all(map(principal.hosts.covers, hosts.split()))):
        return False
    if row.account_id == principal.account_id:
        return True
    return principal.is_reseller and row.pool_id == principal.account_id


def accounts(principal: Principal) -> QuerySet[Account]:
    """Those whose work, usage and books it sees."""
    customers = Q(reseller=principal.account_id) if principal.is_reseller else Q()
    return Account.objects.filter(Q(pk=principal.account_id) | customers)


def narrowed(principal: Principal, account_id: int | None) -> Principal:
    """For reading just one of the accounts that it sees, if one is named."""
    if account_id is None:
        return principal
    if not accounts(principal).filter(pk=account_id).exists():
        raise NotFound("There is no such account.")
    return principal._replace(account_id=account_id, is_reseller=False)


def _declared(model: Any) -> Visibility:
    declared: Visibility = model.visibility
    return declared

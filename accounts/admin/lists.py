from typing import Any

from django.contrib import admin

from accounts.lifecycle import account_named
from accounts.models import Account
from core.admin_tools import Found, LargeTableAdmin, Query, Row, as_id, link_to
from core.errors import NotFound

ACCOUNT = "account:"


class OwnedTableAdmin(LargeTableAdmin[Row]):
    """Rows with an index on their account and id. Text is looked for in `text_field`."""

    text_field = ""
    list_select_related = ["account"]

    def find(self, query: Query) -> Found:
        if not query.term or as_id(query.term):
            return super().find(query)
        try:
            account = account_named(query.term.removeprefix(ACCOUNT).strip())
        except NotFound:
            if query.term.startswith(ACCOUNT):
                raise
            matching = query.rows.filter(**{f"{self.text_field}__icontains": query.term})
            return self.scan(matching, query.before)
        return self.of_account(query, account)

    def of_account(self, query: Query, account: Account) -> Found:
        # As a range, the account stays in the ordering, which only its own index gives.
        own = query.rows.filter(account__gte=account.pk, account__lte=account.pk)
        return self.page(own, query.before, "account_id")

    @admin.display(description="account")
    def owner(self, row: Any) -> str:
        return link_to(row.account)

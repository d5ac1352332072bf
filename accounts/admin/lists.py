from typing import Any

from django.contrib import admin
from django.db.models import Q

from accounts.lifecycle import account_named
from accounts.models import Account
from core.admin_tools import WINDOW, Found, LargeTableAdmin, Query, Row, as_id, link_to
from core.db.text_indexes import containing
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
            matching = query.rows.filter(containing(self.text_field, query.term))
            return self.scan(matching, query.before)
        return self.of_account(query, account)

    def of_account(self, query: Query, account: Account) -> Found:
        # As a list, the account stays in the ordering, which only its own index gives.
        own = Q(account__in=[account.pk, 0]) & (Q(pk__lt=query.before) if query.before else Q())
        floor = None
        if query.filters:
            ids = self.model._default_manager.filter(own).order_by("-account_id", "-pk")
            floor = ids.values_list("pk", flat=True)[WINDOW:].first()
        rows = query.rows.filter(own, pk__gte=floor) if floor else query.rows.filter(own)
        found = self.page(rows, None, "account_id")
        return Found(found.ids, found.older or floor)

    @admin.display(description="account")
    def owner(self, row: Any) -> str:
        return link_to(row.account)

"""The button on an account's page, and the list of accounts that are still being erased."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.admin.operations import OPERATIONS, Operation
from accounts.models import Account, Role
from core.admin_tools import ReadOnly
from core.money import format_credits
from leaving import closing
from leaving.forms import confirming_fields
from leaving.models import Closure


class Close(Operation):
    title = "Close the account"
    explanation = (
        "Its work is cancelled, and its people, URLs and notes are erased. An anonymous ledger"
        " stays. This cannot be undone."
    )

    def __init__(self, request: HttpRequest, account: Account) -> None:
        super().__init__(request, account)
        self.fields |= confirming_fields(account)

    @classmethod
    def suits(cls, account: Account) -> bool:
        return account.role != Role.ADMIN

    def notes(self) -> list[str]:
        return [f"It has {format_credits(self.account.balance)} credits.", self.explanation]

    def apply(self) -> None:
        with_customers = self.cleaned_data.get("with_customers", False)
        closing.close(self.account, self.actor, with_customers=with_customers)


OPERATIONS["close"] = Close


@admin.register(Closure)
class ClosureAdmin(ReadOnly, admin.ModelAdmin[Closure]):
    fields = list_display = ("account", "waiting_for", "due_at")
    list_select_related = ["account"]
    ordering = ["due_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Closure]:
        return super().get_queryset(request).filter(erased_at=None)

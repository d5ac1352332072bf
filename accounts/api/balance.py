from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from accounts import holds
from accounts.access.principals import Scope, needs
from accounts.api.authentication import KeyedView
from core.api.operations import DETAILS, Section
from core.api.params import wants_details
from core.api.shapes import Credits, Shape, shown

operation = Section("Account")


class Balance(Shape):
    account_id: int
    balance: Credits = shown("Credits available now.")
    set_aside: Credits = shown(
        "With details: what running crawls and imports hold besides, and have not spent.",
        when=lambda row: hasattr(row, "set_aside"),
    )


class BalanceView(KeyedView):
    checks_query = False

    @needs(Scope.READ)
    @operation("get_balance", Balance, parameters=[DETAILS])
    def get(self, request: Request) -> HttpResponse:
        """Read the balance."""
        if not (request.META.get("QUERY_STRING") and wants_details(request)):
            return self.answer(self.principal)
        account_id, balance = self.principal.account_id, self.principal.balance
        held = holds.set_aside(account_id)
        return self.answer(account_id=account_id, balance=balance, set_aside=held)


urlpatterns = [path("balance", BalanceView.as_view())]

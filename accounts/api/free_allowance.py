from datetime import datetime

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.api.authentication import KeyedView
from accounts.free_allowance import report
from core.api.operations import Section
from core.api.shapes import Shape, shown

operation = Section("Account")


class FreeFetches(Shape):
    used: int = shown("Today, in UTC.")
    limit: int
    renews_at: datetime


class FreeStore(Shape):
    name: str
    used_bytes: int


class FreeStorage(Shape):
    used_bytes: int
    limit_bytes: int
    stores: list[FreeStore] = shown("What this account, with any customers, keeps of it.")


class FreeAllowance(Shape):
    shared: bool = shown("A reseller and its customers have one free allowance together.")
    grows_with_credits: bool = shown("The limits are the starter's, until the first real credits.")
    fetches: FreeFetches
    storage: FreeStorage


class FreeAllowanceView(KeyedView):
    @needs(Scope.READ)
    @operation("get_free_allowance", FreeAllowance)
    def get(self, request: Request) -> HttpResponse:
        """Read the use and limits of free fetches and free storage."""
        return self.answer(report.of(self.principal.account_id))


urlpatterns = [path("free-allowance", FreeAllowanceView.as_view())]

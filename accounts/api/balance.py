from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.api.authentication import KeyedView
from core.api.responses import success
from core.api.schema import Shape, answers
from core.money import as_number


class BalanceSerializer(Shape):
    account_id = serializers.IntegerField()
    balance = serializers.FloatField(help_text="Credits available now.")


class BalanceView(KeyedView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="get_balance",
        summary="Read the balance",
        tags=["Account"],
        responses=answers({200: BalanceSerializer}),
    )
    def get(self, request: Request) -> HttpResponse:
        return success(
            {"account_id": self.principal.account_id, "balance": as_number(self.principal.balance)}
        )


urlpatterns = [path("balance", BalanceView.as_view())]

"""The reseller API: customers, their allowances and keys, and the pool."""

from typing import Any

from django.http import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from accounts import resellers
from accounts.access import keys
from accounts.access.principals import Scope, needs
from accounts.api.authentication import KeyedView
from accounts.ledger import MAX_NOTE_LENGTH
from accounts.models import Account
from core.api.body import json_object
from core.api.fields import CreditsField
from core.api.lists import LIST_PARAMETERS, Listing
from core.api.params import idempotency_key
from core.api.responses import success
from core.api.schema import REQUIRED_IDEMPOTENCY_HEADER, Shape, answers
from core.api.views import validated, validated_changes
from core.errors import MalformedRequest
from core.money import as_number

TAGS = ["Resellers"]


class CustomerSerializer(Shape):
    id = serializers.IntegerField()
    name = serializers.CharField()
    email = serializers.CharField(allow_blank=True)
    balance = serializers.FloatField(help_text="The allowance that is left.")
    suspended = serializers.BooleanField()
    api_access = serializers.BooleanField()
    sandbox = serializers.BooleanField()
    indexnow_key = serializers.CharField(help_text="For the key file on the customer's sites.")
    key_hint = serializers.CharField(allow_null=True, help_text="The API key's last characters.")
    key_last_used_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()


class CustomerFilterSerializer(Shape):
    name = serializers.CharField(required=False, max_length=150, help_text="A part of the name.")
    suspended = serializers.BooleanField(required=False, allow_null=True)


class NewCustomerSerializer(Shape):
    name = serializers.CharField(max_length=150, help_text="Also the name to sign in with.")
    email = serializers.EmailField(required=False, allow_blank=True, max_length=254)
    password = serializers.CharField(
        required=False, max_length=200, trim_whitespace=False, help_text="For the dashboard."
    )
    allowance = CreditsField(required=False)
    api_access = serializers.BooleanField(default=True)


class CustomerChangeSerializer(Shape):
    suspended = serializers.BooleanField(required=False)
    api_access = serializers.BooleanField(required=False)


class NewGrantSerializer(Shape):
    amount = CreditsField(signed=True, help_text="A negative amount takes allowance back.")
    note = serializers.CharField(default="", allow_blank=True, max_length=MAX_NOTE_LENGTH)


class GrantSerializer(Shape):
    entry_id = serializers.IntegerField(help_text="The entry in the customer's ledger.")
    customer_id = serializers.IntegerField()
    amount = serializers.FloatField()
    balance = serializers.FloatField(help_text="The customer's balance now.")
    replayed = serializers.BooleanField()


class KeyRequestSerializer(Shape):
    replace = serializers.BooleanField(default=False, help_text="Revoke the key there is.")


class CustomerKeySerializer(Shape):
    customer_id = serializers.IntegerField()
    api_key = serializers.CharField(help_text="Shown only this once.")


class PoolSerializer(Shape):
    balance = serializers.FloatField(help_text="Your credits, which back every customer's charges.")
    allowances = serializers.FloatField(help_text="What your customers have left, added up.")
    customers = serializers.IntegerField()
    suspended_customers = serializers.IntegerField()


def present_customer(customer: Account) -> dict[str, Any]:
    key = getattr(customer, "key", None)
    return {
        "id": customer.pk,
        "name": customer.name,
        "email": customer.email,
        "balance": as_number(customer.balance),
        "suspended": not customer.is_active,
        "api_access": customer.api_access,
        "sandbox": customer.sandbox,
        "indexnow_key": customer.indexnow_key,
        "key_hint": key and key.hint,
        "key_last_used_at": key and key.last_used_at,
        "created_at": customer.created_at,
    }


CUSTOMERS = Listing("customers", CustomerSerializer, present_customer)


class CustomersView(KeyedView):
    @needs(Scope.READ, reseller=True, whole_account=True)
    @extend_schema(
        operation_id="list_customers",
        summary="List customers",
        tags=TAGS,
        parameters=[CustomerFilterSerializer, *LIST_PARAMETERS],
        responses=CUSTOMERS.answers(),
    )
    def get(self, request: Request) -> HttpResponseBase:
        wanted = validated(CustomerFilterSerializer, request.query_params)
        customers = resellers.customers_of(self.principal.account_id)
        if "name" in wanted:
            customers = customers.filter(name__icontains=wanted["name"])
        if wanted.get("suspended") is not None:
            customers = customers.exclude(is_active=wanted["suspended"])
        return CUSTOMERS.respond(request, customers)

    @needs(Scope.CUSTOMERS, reseller=True, whole_account=True)
    @extend_schema(
        operation_id="create_customer",
        summary="Create a customer",
        tags=TAGS,
        request=NewCustomerSerializer,
        responses=answers({201: CustomerSerializer}, 400, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        fields = validated(NewCustomerSerializer, json_object(request))
        customer = resellers.create_customer(self.principal.account(), **fields)
        return success(present_customer(customer), 201)


class CustomerView(KeyedView):
    @needs(Scope.READ, reseller=True, whole_account=True)
    @extend_schema(
        operation_id="get_customer",
        summary="Read a customer",
        tags=TAGS,
        responses=answers({200: CustomerSerializer}, 404),
    )
    def get(self, request: Request, customer_id: int) -> HttpResponseBase:
        return success(
            present_customer(resellers.find_customer(self.principal.account_id, customer_id))
        )

    @needs(Scope.CUSTOMERS, reseller=True, whole_account=True)
    @extend_schema(
        operation_id="change_customer",
        summary="Suspend or restore a customer, or switch its API access",
        tags=TAGS,
        request=CustomerChangeSerializer,
        responses=answers({200: CustomerSerializer}, 400, 404, 413, 422),
    )
    def patch(self, request: Request, customer_id: int) -> HttpResponseBase:
        changes = validated_changes(CustomerChangeSerializer, json_object(request))
        customer = resellers.find_customer(self.principal.account_id, customer_id)
        resellers.change_customer(self.principal.account(), customer, **changes)
        return success(present_customer(customer))


class AllowanceView(KeyedView):
    @needs(Scope.CUSTOMERS, reseller=True, whole_account=True)
    @extend_schema(
        operation_id="grant_allowance",
        summary="Grant allowance, or take it back",
        tags=TAGS,
        parameters=[REQUIRED_IDEMPOTENCY_HEADER],
        request=NewGrantSerializer,
        responses=answers({200: GrantSerializer, 201: GrantSerializer}, 400, 404, 409, 413, 422),
    )
    def post(self, request: Request, customer_id: int) -> HttpResponseBase:
        key = idempotency_key(request)
        fields = validated(NewGrantSerializer, json_object(request))
        customer = resellers.find_customer(self.principal.account_id, customer_id)
        if key is None:
            raise MalformedRequest(
                "Send an Idempotency-Key header, so that a retry cannot move the allowance twice.",
                field="Idempotency-Key",
            )
        grant, replayed = resellers.grant_once(
            self.principal.account(), customer, key=key, **fields
        )
        data = {
            "entry_id": grant.entry_id,
            "customer_id": customer.pk,
            "amount": as_number(grant.entry.amount),
            "balance": as_number(customer.balance),
            "replayed": replayed,
        }
        return success(data, 200 if replayed else 201)


class CustomerKeyView(KeyedView):
    @needs(Scope.MANAGE, reseller=True)
    @extend_schema(
        operation_id="issue_customer_key",
        summary="Issue a customer's API key",
        tags=TAGS,
        request=KeyRequestSerializer,
        responses=answers({201: CustomerKeySerializer}, 400, 404, 409, 413, 422),
    )
    def post(self, request: Request, customer_id: int) -> HttpResponseBase:
        fields = validated(KeyRequestSerializer, json_object(request, optional=True))
        customer = resellers.find_customer(self.principal.account_id, customer_id)
        key = resellers.issue_customer_key(self.principal.account(), customer, **fields)
        return success({"customer_id": customer.pk, "api_key": key}, 201)

    @needs(Scope.MANAGE, reseller=True)
    @extend_schema(
        operation_id="revoke_customer_key",
        summary="Revoke a customer's API key",
        tags=TAGS,
        responses=answers({200: CustomerSerializer}, 404),
    )
    def delete(self, request: Request, customer_id: int) -> HttpResponseBase:
        keys.revoke_key(
            resellers.find_customer(self.principal.account_id, customer_id),
            self.principal.account(),
        )
        return success(
            present_customer(resellers.find_customer(self.principal.account_id, customer_id))
        )


class PoolView(KeyedView):
    @needs(Scope.READ, reseller=True, whole_account=True)
    @extend_schema(
        operation_id="get_pool",
        summary="Read the pool beside the allowances outstanding",
        tags=TAGS,
        responses=answers({200: PoolSerializer}),
    )
    def get(self, request: Request) -> HttpResponseBase:
        totals = resellers.customer_totals(self.principal.account_id)
        totals["allowances"] = as_number(totals["allowances"])
        return success({"balance": as_number(self.principal.balance), **totals})


urlpatterns = [
    path("customers", CustomersView.as_view()),
    path("customers/<id:customer_id>", CustomerView.as_view()),
    path("customers/<id:customer_id>/allowance", AllowanceView.as_view()),
    path("customers/<id:customer_id>/key", CustomerKeyView.as_view()),
    path("pool", PoolView.as_view()),
]

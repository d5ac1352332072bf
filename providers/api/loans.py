from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request

from accounts.access.principals import ResellersOnly, Scope, needs
from accounts.access.visibility import find
from accounts.api.authentication import KeyedView
from core import urls
from core.api.body import json_object
from core.api.fields import IdField
from core.api.lists import LIST_PARAMETERS, Listing
from core.api.responses import success
from core.api.schema import Shape, answers
from core.api.views import validated
from providers.connections import credentials
from providers.connections.lending import loans
from providers.models import Loan
from sites.entries import read_address

TAGS = ["Lending"]


class LoanSerializer(Shape):
    id = fields.IntegerField()
    host = fields.CharField()
    kind = fields.CharField(help_text="The credential's, such as `google`.")
    customer_id = fields.IntegerField()
    credential_id = fields.IntegerField(allow_null=True, help_text="Null for a customer's key.")
    through_copy = fields.BooleanField(
        help_text="The credential is the customer's own copy of a key that others hold too."
    )
    overlaps = fields.BooleanField(
        allow_null=True, help_text="Another customer has the host too. Null for a customer's key."
    )
    created_at = fields.DateTimeField()


class LoansSerializer(Shape):
    loans = LoanSerializer(many=True)


class LoanFilterSerializer(Shape):
    host = fields.CharField(required=False, max_length=urls.MAX_LENGTH)
    customer_id = IdField(required=False, help_text="For a reseller's key.")
    credential_id = IdField(required=False, help_text="For a reseller's key.")
    overlaps = fields.BooleanField(
        required=False, allow_null=True, help_text="For a reseller's key."
    )


class WishSerializer(Shape):
    host = fields.CharField(max_length=urls.MAX_LENGTH, help_text="Without its subdomains.")
    customer_id = IdField()


class NewLoansSerializer(Shape):
    credential_id = IdField()
    sites = fields.ListField(child=WishSerializer(), min_length=1, max_length=loans.AT_ONCE)
    replace = fields.BooleanField(
        default=False, help_text="Take each host from any other customer that has it."
    )


class LoanIdsSerializer(Shape):
    ids = fields.ListField(child=IdField(), min_length=1, max_length=loans.AT_ONCE)


class ReplacedCopiesSerializer(Shape):
    replaced_count = fields.IntegerField()


def present(loan: Loan) -> dict[str, Any]:
    return {
        "id": loan.pk,
        "host": loan.host,
        "kind": loan.credential.provider.kind,
        "customer_id": loan.account_id,
        "credential_id": loan.credential_id,
        "through_copy": loan.credential.confined,
        "overlaps": getattr(loan, "overlaps", None),
        "created_at": loan.created_at,
    }


LENT = Listing("loans", LoanSerializer, present)
BORROWED = Listing("loans", LoanSerializer, lambda loan: present(loan) | {"credential_id": None})


@extend_schema(tags=TAGS)
class LoansView(KeyedView):
    @needs(Scope.READ, whole_account=True)
    @extend_schema(
        operation_id="list_loans",
        summary="List the hosts that you lend, or that are lent to you",
        parameters=[LoanFilterSerializer, *LIST_PARAMETERS],
        responses=LENT.answers(),
    )
    def get(self, request: Request) -> HttpResponseBase:
        given = validated(LoanFilterSerializer, request.query_params)
        wanted = {name: value for name, value in given.items() if value is not None}
        if "host" in wanted:
            wanted["host"] = urls.host_of(read_address(wanted["host"], "host"))
        if wanted.keys() - {"host"} and not self.principal.is_reseller:
            raise ResellersOnly
        if "customer_id" in wanted:
            wanted["account_id"] = wanted.pop("customer_id")
        if self.principal.is_reseller:
            return LENT.respond(
                request, loans.of_agency(self.principal.account_id).filter(**wanted)
            )
        return BORROWED.respond(
            request, loans.borrowed_by(self.principal.account()).filter(**wanted)
        )

    @needs(Scope.MANAGE, reseller=True)
    @extend_schema(
        operation_id="lend_sites",
        summary="Lend a credential to customers, host by host",
        request=NewLoansSerializer,
        responses=answers({200: LoansSerializer}, 400, 404, 409, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        """All are lent or none, and repeating the call is safe. It needs a reseller's key."""
        given = validated(NewLoansSerializer, json_object(request))
        credential = find(self.principal, credentials.with_details(), pk=given["credential_id"])
        wishes = [loans.Wish(**site) for site in given["sites"]]
        lent = loans.lend(credential, wishes, self.principal.account(), replace=given["replace"])
        return success({"loans": list(map(present, lent))})


class TakeBackView(KeyedView):
    @needs(Scope.MANAGE, reseller=True)
    @extend_schema(
        operation_id="take_back_sites",
        summary="Take lent hosts back",
        tags=TAGS,
        request=LoanIdsSerializer,
        responses=answers({200: LoansSerializer}, 400, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        """The answer lists the loans that this call ended. It holds for queued URLs too."""
        ids = validated(LoanIdsSerializer, json_object(request))["ids"]
        ended = loans.take_back(self.principal.account_id, ids, self.principal.account())
        return success({"loans": list(map(present, ended))})


class ReplaceCopiesView(KeyedView):
    @needs(Scope.MANAGE, reseller=True)
    @extend_schema(
        operation_id="replace_credential_copies",
        summary="Replace customers' copies of a credential's key with loans",
        tags=TAGS,
        request=None,
        responses=answers({200: ReplacedCopiesSerializer}, 404),
    )
    def post(self, request: Request, credential_id: int) -> HttpResponseBase:
        """Each customer keeps its hosts, and the key is then stored in your account alone."""
        credential = find(self.principal, credentials.with_details(), pk=credential_id)
        return success(
            {"replaced_count": loans.replace_copies(credential, self.principal.account())}
        )

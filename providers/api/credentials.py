from collections.abc import Sequence
from typing import Any, NamedTuple

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from accounts.access.principals import Principal, Scope, needs
from accounts.access.visibility import find, visible
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body
from core.api.body import json_object
from core.api.lists import LIST_PARAMETERS, Listing
from core.api.responses import success
from core.api.schema import answers
from core.api.views import validated, validated_changes
from core.db import paging
from providers.api import schema
from providers.connections import credentials
from providers.connections.lending import coverage
from providers.models import Credential, LastAnswer
from providers.monitoring import health

TAGS = ["Credentials"]
ONE_CREDENTIAL = answers({200: schema.CredentialSerializer}, 404)


class Judged(NamedTuple):
    id: int
    credential: Credential
    health: health.Health


def judged(found: Sequence[Credential]) -> list[Judged]:
    return list(map(Judged, (each.pk for each in found), found, health.of_credentials(found)))


def present(row: Judged) -> dict[str, Any]:
    credential, (word, well, detail) = row.credential, row.health
    tested_last = well or credential.last_answer == LastAnswer.FAILED_TEST
    return {
        "id": credential.pk,
        "kind": credential.provider.kind,
        "name": credential.name,
        "works": well,
        "message": credential.check_message if tested_last else f"{word}. {detail}",
        "sites": [
            {"site": covered.site, "can_submit": covered.can_submit}
            for covered in coverage.shown(credential)
        ],
        "daily_quota": credential.daily_quota,
        "checked_at": credential.checked_at,
        "created_at": credential.created_at,
    }


def answer(principal: Principal, credential_id: int, status: int = 200) -> HttpResponseBase:
    return success(
        present(*judged([find(principal, credentials.with_details(), pk=credential_id)])), status
    )


CREDENTIALS = Listing("credentials", schema.CredentialSerializer, present)


@extend_schema(tags=TAGS)
class CredentialsView(KeyedView):
    @needs(Scope.MANAGE)
    @extend_schema(
        operation_id="list_credentials",
        summary="List your credentials and the sites that they cover",
        parameters=LIST_PARAMETERS,
        responses=CREDENTIALS.answers(),
    )
    def get(self, request: Request) -> HttpResponseBase:
        fetch = paging.merged(visible(self.principal, credentials.with_details()))
        return CREDENTIALS.respond_with(request, lambda *page: judged(fetch(*page)))

    @needs(Scope.MANAGE)
    @extend_schema(
        operation_id="connect_credential",
        summary="Connect a Google, Bing or Yandex credential",
        request=schema.NewCredentialSerializer,
        responses=answers({201: schema.CredentialSerializer}, 400, 409, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        """It is tested at once, and kept only if it works. The secret is never shown again."""
        given = validated(
            schema.NewCredentialSerializer, own_body(request, self.principal.account_id)
        )
        return answer(
            self.principal, credentials.connect(self.principal.account(), **given).pk, 201
        )


@extend_schema(tags=TAGS)
class CredentialView(KeyedView):
    @needs(Scope.MANAGE)
    @extend_schema(
        operation_id="get_credential", summary="Read a credential", responses=ONE_CREDENTIAL
    )
    def get(self, request: Request, credential_id: int) -> HttpResponseBase:
        return answer(self.principal, credential_id)

    @needs(Scope.MANAGE)
    @extend_schema(
        operation_id="change_credential",
        summary="Rename a credential, or replace its secret or quota",
        request=schema.CredentialChangeSerializer,
        responses=answers({200: schema.CredentialSerializer}, 400, 404, 409, 413, 422),
    )
    def patch(self, request: Request, credential_id: int) -> HttpResponseBase:
        changes = validated_changes(schema.CredentialChangeSerializer, json_object(request))
        credentials.change(
            find(self.principal, credentials.with_details(), pk=credential_id), **changes
        )
        return answer(self.principal, credential_id)

    @needs(Scope.MANAGE)
    @extend_schema(
        operation_id="remove_credential", summary="Remove a credential", responses=ONE_CREDENTIAL
    )
    def delete(self, request: Request, credential_id: int) -> HttpResponseBase:
        credential = find(self.principal, credentials.with_details(), pk=credential_id)
        shown = present(*judged([credential]))
        credentials.disconnect(credential)
        return success(shown)


class CredentialTestView(KeyedView):
    @needs(Scope.MANAGE)
    @extend_schema(
        operation_id="test_credential",
        summary="Test a credential, and read its sites again",
        tags=TAGS,
        request=None,
        responses=ONE_CREDENTIAL,
    )
    def post(self, request: Request, credential_id: int) -> HttpResponseBase:
        credentials.retest(find(self.principal, credentials.with_details(), pk=credential_id))
        return answer(self.principal, credential_id)

from collections.abc import Sequence
from typing import NamedTuple

from django.http import HttpResponseBase
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, visible
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body
from core.api.listings import Listing
from core.api.operations import Section
from core.db import paging
from providers.api import schema
from providers.connections import credentials
from providers.models import Credential, LastAnswer
from providers.monitoring import health

operation = Section("Credentials")


class Judged(NamedTuple):
    id: int
    credential: Credential
    health: health.Health

    @property
    def message(self) -> str:
        word, well, detail = self.health
        tested_last = well or self.credential.last_answer == LastAnswer.FAILED_TEST
        return self.credential.check_message if tested_last else f"{word}. {detail}"


def judged(found: Sequence[Credential]) -> list[Judged]:
    return list(map(Judged, (each.pk for each in found), found, health.of_credentials(found)))


class OwnCredentials(KeyedView):
    def credential(self, credential_id: int) -> Credential:
        return find(self.principal, credentials.with_details(), pk=credential_id)


class CredentialsView(OwnCredentials):
    @needs(Scope.MANAGE)
    @operation("list_credentials", Listing("credentials", schema.Credential))
    def get(self, request: Request) -> HttpResponseBase:
        """List your credentials and the sites that they cover."""
        own = visible(self.principal, credentials.with_details())
        return self.listed(paging.expanded(own, judged))

    @needs(Scope.MANAGE)
    @operation("connect_credential", schema.Credential, 201, 409, body=schema.Credential)
    def post(self, request: Request) -> HttpResponseBase:
        """Connect a Google, Bing or Yandex credential.

        It is tested at once, and kept only if it works. The secret is never shown again.
        """
        values = self.given(own_body(request, self.principal.account_id))
        made = credentials.connect(self.principal.account(), **values)
        return self.answer(judged([self.credential(made.pk)])[0])


class CredentialView(OwnCredentials):
    @needs(Scope.MANAGE)
    @operation("get_credential", schema.Credential)
    def get(self, request: Request, credential_id: int) -> HttpResponseBase:
        """Read a credential."""
        return self.answer(judged([self.credential(credential_id)])[0])

    @needs(Scope.MANAGE)
    @operation("change_credential", schema.Credential, 409, body=schema.Credential)
    def patch(self, request: Request, credential_id: int) -> HttpResponseBase:
        """Rename a credential, or replace its secret or quota."""
        changes = self.given()
        credentials.change(self.credential(credential_id), **changes)
        return self.answer(judged([self.credential(credential_id)])[0])

    @needs(Scope.MANAGE)
    @operation("remove_credential", schema.Credential)
    def delete(self, request: Request, credential_id: int) -> HttpResponseBase:
        """Remove a credential."""
        credential = self.credential(credential_id)
        answer = self.answer(judged([credential])[0])
        credentials.disconnect(credential)
        return answer


class CredentialTestView(OwnCredentials):
    @needs(Scope.MANAGE)
    @operation("test_credential", schema.Credential)
    def post(self, request: Request, credential_id: int) -> HttpResponseBase:
        """Test a credential, and read its sites again."""
        credentials.retest(self.credential(credential_id))
        return self.answer(judged([self.credential(credential_id)])[0])

from datetime import datetime

from django.http import HttpResponseBase
from django.urls import path
from rest_framework.request import Request

from accounts.access import budgets, named_keys
from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, visible
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body
from accounts.models import KeyPeriod, NamedKey
from core.api.listings import Listing
from core.api.operations import Section
from core.api.shapes import Credits, Shape, given, shown

operation = Section("Keys")


class Key(Shape):
    id: int
    name: str = given(max=named_keys.MAX_NAME_LENGTH, required=True)
    hint: str = shown("The key's last characters.")
    status: str = shown("ACTIVE, EXPIRED or REVOKED.")
    scopes: list[str] = given(
        "`read`, `submit` and `crawl` by default.",
        choices=[scope.value for scope in named_keys.SCOPES],
        max=20,
        spell=str.split,
    )
    hosts: list[str] = given(
        "Each covers its subdomains too. Empty means every host.",
        max=named_keys.MAX_HOSTS,
        each=300,
        spell=str.split,
    )
    spending_cap: Credits | None = given("Credits a period. Null means no cap.")
    cap_period: KeyPeriod = given("`month` by default. `total` never renews.")
    spent: Credits = shown("In this period, less refunds. What a hold has set aside counts.")
    spent_in_total: Credits
    cap_renews_at: datetime | None = shown(source="cap_period", spell=budgets.renews_at)
    expires_at: datetime | None = given("Null means never.")
    last_used_at: datetime | None = shown("To the minute.")
    created_at: datetime


class KeyWithSecret(Key):
    api_key: str = shown("Shown only this once.")


class KeyView(KeyedView):
    def key(self, key_id: int) -> NamedKey:
        return find(self.principal, named_keys.with_spending(), pk=key_id)


class KeysView(KeyView):
    @needs(Scope.MANAGE)
    @operation("list_keys", Listing("keys", Key))
    def get(self, request: Request) -> HttpResponseBase:
        """List the named keys, with their last use and spending."""
        return self.listed(visible(self.principal, named_keys.with_spending()))

    @needs(Scope.MANAGE)
    @operation("create_key", KeyWithSecret, 201, body=Key, strict=True)
    def post(self, request: Request) -> HttpResponseBase:
        """Make a named key."""
        # Strict, or a misspelt `spending_cap` would make a key without one.
        account = self.principal.account()
        terms = self.given(own_body(request, account.pk))
        made, secret = named_keys.create(account, account, **terms)
        key = self.key(made.pk)
        return self.answer(**vars(key), status=key.status, api_key=secret)


class OneKeyView(KeyView):
    @needs(Scope.MANAGE)
    @operation("get_key", Key)
    def get(self, request: Request, key_id: int) -> HttpResponseBase:
        """Read a named key."""
        return self.answer(self.key(key_id))

    @needs(Scope.MANAGE)
    @operation("change_key", Key, body=Key)
    def patch(self, request: Request, key_id: int) -> HttpResponseBase:
        """Change a named key's name or limits."""
        named_keys.change(self.key(key_id), self.principal.account(), **self.given())
        return self.answer(self.key(key_id))

    @needs(Scope.MANAGE)
    @operation("revoke_key", Key)
    def delete(self, request: Request, key_id: int) -> HttpResponseBase:
        """Revoke a named key.

        It stops working at once, and its crawls and watches spend no more.
        """
        key = self.key(key_id)
        named_keys.revoke(key, self.principal.account())
        return self.answer(key)


urlpatterns = [path("keys", KeysView.as_view()), path("keys/<id:key_id>", OneKeyView.as_view())]

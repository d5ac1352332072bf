"""Serving pages at an agency's own host name, and who may sign in there."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.http.request import split_domain_port, validate_host

from accounts import brands
from accounts.fronts.front import Front, origin_at, our_front, served_hosts
from accounts.models import Account, AgencyHost, User
from accounts.people import users

BEGUN_AT = "agency_host"  # In a session.

Handler = Callable[[HttpRequest], HttpResponseBase]


def of(request: HttpRequest) -> AgencyHost | None:
    """The one that the request came to."""
    return vars(request).get("agency_host")


def front_at(request: HttpRequest) -> Front:
    """For what is shown in answer to this request, and never for a mail. It makes no query."""
    return vars(request).get("front") or our_front()


def serves(request: HttpRequest, account: Account) -> bool:
    host = of(request)
    return host is None or host.reseller_id == (account.reseller_id or account.pk)


def admits(request: HttpRequest, user: User) -> bool:
    """The agency can read what is sent to its host, so that must open no account but its own."""
    if of(request) is None:
        return True
    return {serves(request, account) for account in users.accounts_of(user)} == {True}


def is_stranger(request: HttpRequest, user: User) -> bool:
    return bool(of(request)) and not any(serves(request, one) for one in users.accounts_of(user))


def bind_session(request: HttpRequest) -> None:
    request.session[BEGUN_AT] = _id_of(request)


def keeps_session(request: HttpRequest, user: User) -> bool:
    """A cookie that passed through an agency's host is worth nothing at any other."""
    return request.session.get(BEGUN_AT) == _id_of(request) and admits(request, user)


def _id_of(request: HttpRequest) -> int | None:
    return host.pk if (host := of(request)) else None


def recognise(request: HttpRequest) -> None:
    """Our own names cost no query. Django goes on refusing any name that is not approved."""
    name, _ = split_domain_port(request.META.get("HTTP_HOST", ""))
    if not name or validate_host(name, settings.ALLOWED_HOSTS):
        return
    if host := served_hosts().select_related("reseller").filter(name=name).first():
        front = Front(origin_at(name), brands.brand_of(host.reseller))
        authority = front.origin.partition("://")[2]
        vars(request).update(agency_host=host, front=front, get_host=lambda: authority)


def recognising(next_handler: Handler) -> Handler:
    """Middleware. It follows the APIs' gateway, so that they do not pay for it."""

    def serve(request: HttpRequest) -> HttpResponseBase:
        recognise(request)
        return next_handler(request)

    return serve

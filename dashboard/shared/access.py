"""What every signed-in page stands behind: who is acting, on which account, and what they see."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.db.models import Model, QuerySet
from django.forms import BaseForm
from django.http import (
    Http404,
    HttpRequest,
    HttpResponseBase,
    HttpResponseRedirect,
    StreamingHttpResponse,
)
from django.middleware.csrf import rotate_token
from django.shortcuts import get_object_or_404, redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_http_methods

from accounts import activity
from accounts.access.tenants import tenant_of
from accounts.models import Account, Role
from core.errors import NotFound, Refusal
from core.jobs.web import slow_download
from dashboard.shared import branding, work_log
from dashboard.shared.errors import problem

SWITCHED_TO = "switched_to"

View = Callable[..., HttpResponseBase]
Row = TypeVar("Row", bound=Model)


class PageRequest(HttpRequest):
    actor: Account
    """Who signed in."""
    account: Account
    """Whose work and balance the page is about: the actor's, unless it has switched."""


def page(view: View) -> View:
    """A page that is only read."""
    return _signed_in(view, "GET", "HEAD")


def form_page(view: View) -> View:
    """A page that takes its own form."""
    return _signed_in(view, "GET", "HEAD", "POST")


def action(view: View) -> View:
    """A button's target. A refusal becomes a message on the page that held the button."""
    return _signed_in(view, "POST")


def visible(request: PageRequest, rows: QuerySet[Row], pk: int, owner: str = "account") -> Row:
    """The account's own row, or its customer's. Any other is not found."""
    family = Account.objects.visible_to(request.account.pk)
    return get_object_or_404(rows.filter(**{f"{owner}__in": family}), pk=pk)


def owned(request: PageRequest, rows: QuerySet[Row], pk: int, owner: str = "account") -> Row:
    """The account's own row. A reseller reaches its customer's only by switching."""
    return get_object_or_404(rows.filter(**{owner: request.account}), pk=pk)


@contextmanager
def refusals_to(form: BaseForm) -> Iterator[None]:
    """Show a refusal on the form, so that what was typed stays."""
    try:
        yield
    except NotFound:
        raise
    except Refusal as refusal:
        field = refusal.details.get("field")
        form.add_error(field if field in form.fields else None, refusal.message)


def back(request: HttpRequest) -> HttpResponseRedirect:
    origin = request.headers.get("Referer", "")
    ours = url_has_allowed_host_and_scheme(origin, {request.get_host()})
    return HttpResponseRedirect(origin if ours else "/")


def reseller_of(request: PageRequest) -> Account:
    """The working account, on a page that only resellers have."""
    if request.account.role != Role.RESELLER:
        raise Http404
    return request.account


def public_url(request: HttpRequest, path: str = "") -> str:
    return (settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}") + path


def switchable(actor: Account) -> QuerySet[Account]:
    """A reseller may work in its customers' accounts, and an admin in any."""
    active = Account.objects.filter(is_active=True)
    return active if actor.is_staff else active.filter(reseller=actor)


def switch(request: PageRequest, account: Account | None) -> None:
    """It takes effect with the next request; the rest of this one is the actor's own."""
    request.account = request.actor
    request.session[SWITCHED_TO] = account and account.pk
    # A form still open in another tab must not act on an account that it did not show.
    rotate_token(request)


def _signed_in(view: View, *methods: str) -> View:
    @cache_control(private=True, no_cache=True)
    @require_http_methods(methods)
    @wraps(view)
    def guarded(request: PageRequest, **kwargs: Any) -> HttpResponseBase:
        if not isinstance(request.user, Account):
            return redirect_to_login(request.get_full_path() if "GET" in methods else "/")
        request.actor = request.account = request.user
        if switched_to := request.session.get(SWITCHED_TO):
            account = switchable(request.actor).filter(pk=switched_to).first()
            if account is None:
                switch(request, None)
                messages.warning(request, "That account is suspended, so you are back in your own.")
                return redirect("overview")
            request.account = account
        response = _answer(view, request, kwargs)
        branding.remember(request, response, request.actor)
        return response

    return guarded


def _answer(view: View, request: PageRequest, kwargs: dict[str, Any]) -> HttpResponseBase:
    try:
        response = view(request, **kwargs)
        if isinstance(response, StreamingHttpResponse):
            slow_download(tenant_of(request.account.pk), response)
    except NotFound as refusal:
        raise Http404 from refusal
    except Refusal as refusal:
        if request.method != "POST":
            return problem(request, refusal.status, "That cannot be shown", refusal.message)
        messages.error(request, refusal.message)
        return back(request)
    done = request.method == "POST" and response.status_code == 302
    if done and request.account != request.actor and (line := work_log.describe(request)):
        activity.record(request.account, line, request.actor)
    return response

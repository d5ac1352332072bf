"""What every signed-in page stands behind: who is acting, on which account, and what they see."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import (
    Http404,
    HttpRequest,
    HttpResponseBase,
    HttpResponseRedirect,
    StreamingHttpResponse,
)
from django.middleware.csrf import rotate_token
from django.shortcuts import redirect
from django.urls import resolve
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_http_methods

from accounts import activity
from accounts.access.principals import Need, NotAllowed, Principal, ResellersOnly, Scope, declared
from accounts.access.tenants import tenant_of
from accounts.models import Account
from core.errors import NotFound, Refusal
from core.jobs.web import slow_download
from dashboard.shared import branding, work_log
from dashboard.shared.errors import problem

SWITCHED_TO = "switched_to"

View = Callable[..., HttpResponseBase]


class PageRequest(HttpRequest):
    actor: Account
    """Who signed in."""
    account: Account
    """Whose work and balance the page is about: the actor's, unless it has switched."""
    principal: Principal
    """The actor in that account, with what it may do there."""


def page(*scopes: Scope, reseller: bool = False) -> Callable[[View], View]:
    """A page that is only read."""
    need = Need(scopes, reseller)
    return partial(_signed_in, {"GET": need, "HEAD": need})


def form_page(
    scope: Scope, *, to_read: Scope | None = None, reseller: bool = False
) -> Callable[[View], View]:
    """A page that takes its own form. `to_read` shows it to some who cannot send that."""
    reading = Need((to_read or scope,), reseller)
    return partial(_signed_in, {"GET": reading, "HEAD": reading, "POST": Need((scope,), reseller)})


def action(scope: Scope, *, reseller: bool = False) -> Callable[[View], View]:
    """A button's target. A refusal becomes a message on the page that held the button."""
    return partial(_signed_in, {"POST": Need((scope,), reseller)})


def may_use(request: PageRequest, path: str) -> bool:
    """Whether a link to this address would be let in."""
    need: Need | None = getattr(resolve(path).func, "need", None)
    return need is None or need.refusal(request.principal) is None


@contextmanager
def refusals_to(form: BaseForm) -> Iterator[None]:
    """Show a refusal on the form, so that what was typed stays."""
    try:
        yield
    except (NotFound, NotAllowed):
        raise
    except Refusal as refusal:
        field = refusal.details.get("field")
        form.add_error(field if field in form.fields else None, refusal.message)


def back(request: HttpRequest) -> HttpResponseRedirect:
    origin = request.headers.get("Referer", "")
    ours = url_has_allowed_host_and_scheme(origin, {request.get_host()})
    return HttpResponseRedirect(origin if ours else "/")


def public_url(request: HttpRequest, path: str = "") -> str:
    return (settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}") + path


def switchable(actor: Account) -> QuerySet[Account]:
    """A reseller may work in its customers' accounts, and an admin in any."""
    active = Account.objects.filter(is_active=True)
    return active if actor.is_staff else active.filter(reseller=actor)


def switch(request: PageRequest, account: Account | None) -> None:
    """It takes effect with the next request; the rest of this one is the actor's own."""
    _act_in(request, request.actor)
    request.session[SWITCHED_TO] = account and account.pk
    # A form still open in another tab must not act on an account that it did not show.
    rotate_token(request)


def _act_in(request: PageRequest, account: Account) -> None:
    request.account, request.principal = account, Principal.of(account)


def _signed_in(needs: dict[str, Need], view: View) -> View:
    @cache_control(private=True, no_cache=True)
    @require_http_methods(list(needs))
    @wraps(view)
    def guarded(request: PageRequest, **kwargs: Any) -> HttpResponseBase:
        if not isinstance(request.user, Account):
            return redirect_to_login(request.get_full_path() if "GET" in needs else "/")
        request.actor = request.user
        _act_in(request, request.actor)
        if switched_to := request.session.get(SWITCHED_TO):
            account = switchable(request.actor).filter(pk=switched_to).first()
            if account is None:
                switch(request, None)
                messages.warning(request, "That account is suspended, so you are back in your own.")
                return redirect("overview")
            _act_in(request, account)
        response = _answer(view, needs[str(request.method)], request, kwargs)
        branding.remember(request, response, request.actor)
        return response

    return declared(guarded, needs.get("GET") or needs["POST"])


def _answer(
    view: View, need: Need, request: PageRequest, kwargs: dict[str, Any]
) -> HttpResponseBase:
    try:
        need.check(request.principal)
        response = view(request, **kwargs)
        if isinstance(response, StreamingHttpResponse):
            slow_download(tenant_of(request.account.pk), response)
    except (NotFound, ResellersOnly) as refusal:
        raise Http404 from refusal
    except NotAllowed as refusal:
        return problem(request, refusal.status, "That is not allowed", refusal.message)
    except Refusal as refusal:
        if request.method != "POST":
            return problem(request, refusal.status, "That cannot be shown", refusal.message)
        messages.error(request, refusal.message)
        return back(request)
    done = request.method == "POST" and response.status_code == 302
    if done and request.account != request.actor and (line := work_log.describe(request)):
        activity.record(request.account, line, request.actor)
    return response

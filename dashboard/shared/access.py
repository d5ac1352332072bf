"""What every signed-in page stands behind: who is acting, on which account, and what they see."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, TypeGuard

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import (
    Http404,
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponseRedirect,
    StreamingHttpResponse,
)
from django.middleware.csrf import rotate_token
from django.shortcuts import redirect
from django.urls import is_valid_path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_http_methods

from accounts import activity
from accounts.access.principals import Need, NotAllowed, Principal, ResellersOnly, Scope, declared
from accounts.access.tenants import tenant_of
from accounts.models import Account, Membership, TeamRole, User
from accounts.people import members
from core.errors import NotFound, Refusal
from core.jobs.web import slow_download
from dashboard.shared import agency_hosts, branding, offers, work_log
from dashboard.shared.errors import problem

ACTING_FROM = "acting_from"
SWITCHED_TO = "switched_to"

View = Callable[..., HttpResponseBase]


class PageRequest(HttpRequest):
    user: User
    """Who signed in."""
    actor: Account
    """The one of that person's own accounts that is open."""
    role: str
    """What the person is there, and so in any account switched to."""
    account: Account
    """Whose work and balance the page is about: the actor's, unless it has switched."""
    principal: Principal
    """The person in that account, with what it may do there."""


def page(*scopes: Scope, reseller: bool = False) -> Callable[[View], View]:
    """A page that is only read."""
    need = Need(scopes, reseller)
    return partial(_signed_in, {"GET": need, "HEAD": need})


def form_page(
    scope: Scope, *, to_read: Scope | None = None, reseller: bool = False, logged: bool = True
) -> Callable[[View], View]:
    """A page that takes its own form. `to_read` shows it to some who cannot send that."""
    reading = Need((to_read or scope,), reseller)
    needs = {"GET": reading, "HEAD": reading, "POST": Need((scope,), reseller)}
    return partial(_signed_in, needs, logged=logged)


def action(scope: Scope, *, reseller: bool = False, logged: bool = True) -> Callable[[View], View]:
    """A button's target. A refusal becomes a message on the page that held the button.

    `logged` is false for a view that writes its own line in the log, or changes no account.
    """
    return partial(_signed_in, {"POST": Need((scope,), reseller)}, logged=logged)


def may_use(request: PageRequest, path: str, method: str = "GET") -> bool:
    """Whether a link to this address, or a form sent to it, would be let in."""
    route = is_valid_path(path)
    need: Need | None = getattr(route and route.func, "needs", {}).get(method)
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
    """For a page's own text. A mail takes its links from its recipient's front."""
    if settings.PUBLIC_URL:
        return agency_hosts.front_at(request).link(path)
    return f"{request.scheme}://{request.get_host()}{path}"


def switchable(request: PageRequest) -> QuerySet[Account]:
    """A reseller may work in its customers' accounts, and an admin in any."""
    is_admin = request.actor.is_staff and request.role == TeamRole.OWNER
    active = Account.objects.filter(is_active=True)
    return active if is_admin else active.filter(reseller=request.actor)


def switch(request: PageRequest, account: Account | None) -> None:
    """It takes effect with the next request; the rest of this one is the actor's own."""
    _act_in(request, request.actor)
    request.session[SWITCHED_TO] = account and account.pk
    # A form still open in another tab must not act on an account that it did not show.
    rotate_token(request)


def act_from(request: HttpRequest, account: Account | None) -> None:
    """Open one of the person's own accounts, or with None the oldest, from the next request on."""
    request.session.update({ACTING_FROM: account and account.pk, SWITCHED_TO: None})
    rotate_token(request)


def _act_in(request: PageRequest, account: Account) -> None:
    request.account, request.principal = account, members.principal(account, request.role)


def _signed_in(needs: dict[str, Need], view: View, logged: bool = True) -> View:
    @cache_control(private=True, no_cache=True)
    @require_http_methods(list({"GET": None, "HEAD": None} | needs))
    @wraps(view)
    def guarded(request: PageRequest, **kwargs: Any) -> HttpResponseBase:
        if (need := needs.get(str(request.method))) is None:
            return redirect(_page_above(request.path))  # A button's address, opened again.
        if not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path() if "GET" in needs else "/")
        if turned_away := _enter(request):
            return turned_away
        response = _answer(view, need, request, kwargs, logged)
        if request.role != TeamRole.OWNER and _is_a_page(response):
            offers.withhold(response, request.path, partial(may_use, request))
        branding.remember(request, response, request.actor)
        return response

    vars(guarded).update(needs=needs, logged=logged and "POST" in needs)
    return declared(guarded, needs.get("GET") or needs["POST"])


def _is_a_page(response: HttpResponseBase) -> TypeGuard[HttpResponse]:
    """allauth's pages, which are rendered later, are the same for every role."""
    is_html = response.get("Content-Type", "").startswith("text/html")
    return is_html and type(response) is HttpResponse and bool(response.content)


def _page_above(path: str) -> str:
    above = path.rpartition("/")[0] or "/"
    return above if is_valid_path(above) else _page_above(above)


def _enter(request: PageRequest) -> HttpResponseBase | None:
    """A form that was meant for an account which is now shut must not act on another."""
    mine = Membership.objects.filter(user=request.user, account__is_active=True).order_by("pk")
    if opened := request.session.get(ACTING_FROM):
        mine = mine.filter(account=opened)
    if (membership := mine.select_related("account").first()) is None:
        if opened:
            act_from(request, None)
            messages.warning(request, "The account that you were in is no longer open to you.")
        return redirect("no-account")
    if not opened:
        request.session[ACTING_FROM] = membership.account_id
    request.actor, request.role = membership.account, membership.role
    _act_in(request, request.actor)
    if switched_to := request.session.get(SWITCHED_TO):
        if (account := switchable(request).filter(pk=switched_to).first()) is None:
            switch(request, None)
            messages.warning(
                request, "That account is no longer open, so you are back in your own."
            )
            return redirect("overview")
        _act_in(request, account)
    return None


def _check(need: Need, request: PageRequest) -> None:
    refusal = need.refusal(request.principal)
    if isinstance(refusal, ResellersOnly):
        raise refusal
    if refusal:
        who = "an owner" if Scope.MANAGE in need.scopes else "an owner or a member"
        raise NotAllowed(
            f"Only {who} can do this, and you are {members.AS_A[request.role]} in {request.actor}."
        )


def _is_shared(request: PageRequest) -> bool:
    """Whether anyone could wonder who did something here."""
    return request.account != request.actor or request.account.memberships.count() > 1


def _answer(
    view: View, need: Need, request: PageRequest, kwargs: dict[str, Any], logged: bool
) -> HttpResponseBase:
    logged = logged and request.method == "POST" and _is_shared(request)
    named = work_log.subjects(request.account, kwargs) if logged else {}
    try:
        _check(need, request)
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
    done = logged and response.status_code == 302
    if done and (line := work_log.describe(request, request.account, named, response)):
        activity.record(request.account, line, request.actor)
    return response

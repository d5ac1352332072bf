from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache

from accounts import lifecycle
from accounts.access import keys
from accounts.access.principals import Scope
from accounts.access.tenants import slow_request
from accounts.free_allowance import fetches
from accounts.models import ApiKey
from core import options
from core.api import rate_limit
from core.errors import Refusal
from dashboard.api_access.forms import SiteForm
from dashboard.shared.access import PageRequest, action, form_page, public_url, refusals_to
from sites.key_file import KeyFileState, check_key_file

CHECKS_PER_MINUTE = 10
KEY_FILE_TONES = {KeyFileState.PUBLISHED: "good", KeyFileState.UNCONFIRMED: "warn"}


@form_page(Scope.READ)
def api_access(request: PageRequest) -> HttpResponse:
    form = SiteForm(request.POST or None)
    if form.is_valid():
        with refusals_to(form):
            if not rate_limit.hit(f"key-file:{request.actor.pk}", CHECKS_PER_MINUTE).allowed:
                raise Refusal("That is many checks in one minute. Try again shortly.")
            with slow_request(request.account.pk):
                fetches.take(request.account.pk)
                found = check_key_file(form.cleaned_data["site"], request.account.indexnow_key)
            return _show(request, form, found=found, tone=KEY_FILE_TONES.get(found.state, "bad"))
    return _show(request, form)


def _show(request: PageRequest, form: SiteForm, secret: str = "", **more: Any) -> HttpResponse:
    key = ApiKey.objects.filter(account=request.account).first()
    address = public_url(request, "/api/v2/balance")
    context = {
        "form": form,
        "key": key,
        "version": keys.version(key),
        "secret": secret,
        "contact": options.current().contact_email,
        "curl": f'curl "{address}" -H "Authorization: Bearer {secret or "$API_KEY"}"',
        "rate": request.account.rate_limit_per_minute or options.current().rate_limit_per_minute,
    }
    return render(request, "dashboard/api_access.html", context | more)


@action(Scope.MANAGE)
def request_access(request: PageRequest) -> HttpResponse:
    lifecycle.request_api_access(request.account)
    return redirect("api-access")


@never_cache
@action(Scope.MANAGE)
def issue_key(request: PageRequest) -> HttpResponse:
    """The key goes out in this answer alone: a redirect would have to store it."""
    try:
        secret = keys.replace_key(request.account, request.POST.get("version", ""), request.actor)
    except Refusal as refusal:
        messages.warning(request, refusal.message)
        return redirect("api-access")
    return _show(request, SiteForm(), secret)


@action(Scope.MANAGE)
def revoke_key(request: PageRequest) -> HttpResponse:
    keys.revoke_seen_key(request.account, request.POST.get("version", ""), request.actor)
    messages.success(request, "The key is revoked.")
    return redirect("api-access")


urlpatterns = [
    path("api-access", api_access, name="api-access"),
    path("api-access/request", request_access, name="api-access-request"),
    path("api-access/key", issue_key, name="key-issue"),
    path("api-access/key/revoke", revoke_key, name="key-revoke"),
]

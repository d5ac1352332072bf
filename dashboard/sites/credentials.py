from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from accounts.fronts.front import our_front
from core.errors import Refusal
from dashboard.shared import agency_hosts
from dashboard.shared.access import (
    PageRequest,
    action,
    form_page,
    page,
    public_url,
    refusals_to,
    switch,
)
from dashboard.sites.forms import CredentialForm
from providers.connections import checks, covered_sites, credentials, google_sign_in
from providers.connections.lending import copies, coverage
from providers.models import Credential
from providers.monitoring.health import of_credentials
from sites.models import Site

ATTEMPT = "google_sign_in"
REMOVAL = "Remove this credential?{} URLs that nothing else can serve will fail and be refunded."


@form_page(Scope.MANAGE)
def connect(request: PageRequest) -> HttpResponse:
    adapters = credentials.connectable()
    kinds = sorted(adapters, key=lambda kind: not adapters[kind].marked_only)
    context: dict[str, Any] = {"kinds": [(kind, adapters[kind].engines[0]) for kind in kinds]}
    if kind := next((k for k in (request.GET.get("kind"), *kinds) if k in adapters), None):
        form = CredentialForm(request, adapters[kind])
        if form.is_valid():
            with refusals_to(form):
                try:
                    made = credentials.connect(
                        request.account, kind, **form.cleaned_data, actor=request.actor
                    )
                except copies.KeyShared as refusal:
                    if request.actor != request.account.reseller:
                        raise
                    return _to_lending(request, refusal.credential)
                return redirect("credential", made.pk)
        context |= {"form": form, "kind": kind}
        offered = google_sign_in.is_offered(request.account)
        context["sign_in"] = kind == google_sign_in.KIND and offered
        context["at_agency_host"] = bool(agency_hosts.of(request))
        context["wrong_account"] = request.GET.get("for") not in (None, str(request.account.pk))
    return render(request, "dashboard/sites/connect.html", context)


@page(Scope.MANAGE)
def to_google(request: PageRequest) -> HttpResponse:
    """A link and no form, since forms may lead only to this service."""
    if agency_hosts.of(request):
        # Google answers to our own host. Were that relayed, or a session carried over, an agency
        # could have any stranger's consent end in an account of its own.
        ours = replace(agency_hosts.front_at(request), origin=our_front().origin)
        query = f"kind={google_sign_in.KIND}&for={request.account.pk}"
        return redirect(ours.entrance(f"{reverse('credential-connect')}?{query}"))
    try:
        request.session[ATTEMPT], consent = google_sign_in.begin(
            request.account, public_url(request, reverse("google-signed-in"))
        )
    except Refusal as refusal:
        return _to_connecting(request, refusal)
    return redirect(consent)


@page(Scope.MANAGE)
def from_google(request: PageRequest) -> HttpResponse:
    stored = request.session.pop(ATTEMPT, None)
    attempt = google_sign_in.Attempt(*stored) if stored else None
    state, code = request.GET.get("state", ""), request.GET.get("code", "")
    try:
        made = google_sign_in.finish(request.account, attempt, state, code, request.actor)
    except Refusal as refusal:
        if isinstance(refusal, copies.KeyShared) and request.actor == request.account.reseller:
            return _to_lending(request, refusal.credential)
        return _to_connecting(request, refusal)
    messages.success(request, "Search Console is connected.")
    return redirect("credential", made.pk)


def _to_connecting(request: PageRequest, refusal: Refusal) -> HttpResponse:
    messages.error(request, refusal.message)
    return redirect("credential-connect")


def _to_lending(request: PageRequest, refused: Credential) -> HttpResponse:
    """For an agency that tried its key in one more customer's account."""
    customer, agency = request.account, request.actor
    switch(request, None)
    opening = (
        "That key is connected in another of your accounts, so it was not saved for"
        f" {customer}. You are back in your own account:"
    )
    if own := copies.with_key(agency.pk, refused.key_digest).filter(account=agency).first():
        messages.info(request, f"{opening} choose the sites to lend.")
        return redirect(f"{reverse('lend', args=[own.pk])}?customer={customer.pk}")
    messages.info(request, f"{opening} connect it here once, then lend each customer its sites.")
    return redirect(f"{reverse('credential-connect')}?kind={refused.provider.kind}")


@form_page(Scope.MANAGE)
def detail(request: PageRequest, credential_id: int) -> HttpResponse:
    credential = find(request.principal, credentials.with_details(), pk=credential_id)
    form = CredentialForm(request, credential.provider.adapter_class, credential)
    if signed_in := google_sign_in.made(credential):
        del form.fields["secret"], form.fields["daily_quota"]
    if form.is_valid():
        with refusals_to(form):
            given = form.cleaned_data
            credentials.change(
                credential,
                secret=given.get("secret") or None,
                name=given["name"] or credential.name,
                daily_quota=given.get("daily_quota"),
                actor=request.actor,
            )
            messages.success(request, "The credential is saved.")
            return redirect("credential", credential.pk)
    added = dict(visible(request.principal, Site).values_list("host", "pk"))
    covered = [(site, added.get(site.host)) for site in coverage.shown(credential)]
    context = {"credential": credential, "form": form, "covered": covered}
    context["to_add"] = to_add = {site.host for site, site_id in covered if not site_id}
    context["ticked"] = len(to_add) <= covered_sites.MAX_AT_ONCE
    context["signed_in"] = signed_in
    # A confined credential's quota counts what other customers send.
    [context["health"]] = of_credentials([credential])
    context["usage"] = None if credential.confined or signed_in else checks.daily_usage(credential)
    lent = not credential.confined and credential.loans.all()
    context["removal"] = REMOVAL.format(" Your customers lose the sites lent." if lent else "")
    return render(request, "dashboard/sites/credential.html", context)


@action(Scope.MANAGE)
def add_sites(request: PageRequest, credential_id: int) -> HttpResponse:
    credential = find(request.principal, credentials.with_details(), pk=credential_id)
    hosts, monitor = set(request.POST.getlist("hosts")), "monitor" in request.POST
    count = len(covered_sites.add(credential, hosts, monitor=monitor))
    messages.success(request, "1 site is added." if count == 1 else f"{count:,} sites are added.")
    return redirect("sites")


@action(Scope.MANAGE)
def test(request: PageRequest, credential_id: int) -> HttpResponse:
    result = credentials.retest(
        find(request.principal, credentials.with_details(), pk=credential_id)
    )
    messages.add_message(
        request, messages.SUCCESS if result.works else messages.ERROR, result.message
    )
    return redirect("credential", credential_id)


@action(Scope.MANAGE)
def remove(request: PageRequest, credential_id: int) -> HttpResponse:
    credentials.disconnect(
        find(request.principal, credentials.with_details(), pk=credential_id), request.actor
    )
    messages.success(request, "The credential is removed.")
    return redirect("sites")


ONE = "sites/credentials/<id:credential_id>"
urlpatterns = [
    path("sites/connect", connect, name="credential-connect"),
    path("sites/connect/google", to_google, name="google-sign-in"),
    path("sites/connect/google/done", from_google, name="google-signed-in"),
    path(f"{ONE}/sites", add_sites, name="credential-add-sites"),
    path(ONE, detail, name="credential"),
    path(f"{ONE}/test", test, name="credential-test"),
    path(f"{ONE}/remove", remove, name="credential-remove"),
]

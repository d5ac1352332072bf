from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from dashboard.shared.access import PageRequest, action, form_page, refusals_to, switch
from dashboard.sites.forms import CredentialForm
from providers.connections import checks, credentials
from providers.connections.lending import copies, coverage
from providers.models import Credential
from providers.monitoring.health import of_credentials
from sites.models import Site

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
    return render(request, "dashboard/sites/connect.html", context)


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
    if form.is_valid():
        with refusals_to(form):
            given = form.cleaned_data
            credentials.change(
                credential,
                secret=given["secret"] or None,
                name=given["name"] or credential.name,
                daily_quota=given["daily_quota"],
                actor=request.actor,
            )
            messages.success(request, "The credential is saved.")
            return redirect("credential", credential.pk)
    added = dict(visible(request.principal, Site).values_list("host", "pk"))
    covered = [(site, added.get(site.host)) for site in coverage.shown(credential)]
    context = {"credential": credential, "form": form, "covered": covered}
    # A confined credential's quota counts what other customers send.
    [context["health"]] = of_credentials([credential])
    context["usage"] = None if credential.confined else checks.daily_usage(credential)
    lent = not credential.confined and credential.loans.all()
    context["removal"] = REMOVAL.format(" Your customers lose the sites lent." if lent else "")
    return render(request, "dashboard/sites/credential.html", context)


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
    path(ONE, detail, name="credential"),
    path(f"{ONE}/test", test, name="credential-test"),
    path(f"{ONE}/remove", remove, name="credential-remove"),
]

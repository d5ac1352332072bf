"""Two ways into another account: working as it, and inviting its owner."""

import logging

from django.conf import settings
from django.core.mail import send_mail
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import path, reverse
from django.views.decorators.cache import never_cache

from accounts import activity, brands, resellers
from accounts.access import invitations
from accounts.access.principals import Scope
from accounts.models import Account, Role
from core.api import rate_limit
from core.db import sql
from dashboard.shared.access import PageRequest, action, public_url, switch, switchable

logger = logging.getLogger(__name__)

MAILS_PER_MINUTE = 20


@action(Scope.CUSTOMERS)
def switch_to(request: PageRequest, customer_id: int) -> HttpResponse:
    account = get_object_or_404(switchable(request.actor), pk=customer_id)
    switch(request, account)
    activity.record(account, "Switched to the account", request.actor)
    return redirect("overview")


@action(Scope.READ)
def switch_back(request: PageRequest) -> HttpResponse:
    switch(request, None)
    return redirect("customers" if request.actor.role == Role.RESELLER else "overview")


@never_cache
@action(Scope.MANAGE, reseller=True)
def invite(request: PageRequest, customer_id: int) -> HttpResponse:
    account = resellers.find_customer(request.account.pk, customer_id)
    token = invitations.invite(account, request.actor)
    link = public_url(request, reverse("invitation", args=[token]))
    context = {"customer": account, "link": link, "days": invitations.LIFETIME.days}
    wanted = settings.MAIL_ENABLED and account.email
    mailed = wanted and _mail(request.actor, account, context)
    return render(
        request, "dashboard/customers/invited.html", context | {"wanted": wanted, "mailed": mailed}
    )


def _mail(sender: Account, account: Account, context: dict[str, object]) -> bool:
    if not rate_limit.hit(f"invitations:{sender.pk}", MAILS_PER_MINUTE).allowed:
        return False
    service = " ".join(str(brands.brand_of(account) or "CrawlMe").split())
    body = render_to_string("dashboard/mail/invitation.txt", context | {"service": service})
    sql.release()
    try:
        return bool(send_mail(f"Your account at {service}", body, None, [account.email]))
    except OSError as error:
        logger.warning("An invitation was not mailed: %r", error)
        return False


urlpatterns = [
    path("customers/<id:customer_id>/switch", switch_to, name="switch"),
    path("customers/<id:customer_id>/invite", invite, name="invite"),
    path("switch-back", switch_back, name="switch-back"),
]

"""Giving up on an endpoint, and telling its owner."""

import logging
from functools import partial

from django.conf import settings
from django.db import transaction

from accounts import mail
from accounts.fronts.front import front_of
from accounts.people import members
from core.urls import host_of
from webhooks.models import Endpoint, EndpointState

logger = logging.getLogger(__name__)

CAUSES = {
    EndpointState.GONE: "it answered 410 Gone",
    EndpointState.DEAD: "every call to it failed for three days",
}


def disable(endpoint: Endpoint, state: EndpointState) -> None:
    """Unless its owner has changed its address, or disabled it, since the call."""
    same = Endpoint.objects.filter(pk=endpoint.pk, state=EndpointState.ENABLED, url=endpoint.url)
    if same.update(state=state):
        host = host_of(endpoint.url)
        news = f"The webhook endpoint at {host} was disabled, because {CAUSES[state]}"
        transaction.on_commit(partial(_mail, endpoint, news))


def _mail(endpoint: Endpoint, news: str) -> None:
    if not (settings.MAIL_ENABLED and (addresses := members.addresses(endpoint.account))):
        return
    front = front_of(endpoint.account)
    body = f"{news}. It gets no new events until you enable it again.\n\n" + front.entrance(
        f"/webhooks/{endpoint.pk}"
    )
    try:
        mail.send(front, addresses, "A webhook endpoint was disabled", body)
    except OSError as error:
        logger.warning("The owner of webhook endpoint %s was not mailed: %r", endpoint.pk, error)

"""What messages that no credit pays for take of their tenant's free storage."""

from django.db.models import QuerySet

from accounts.free_allowance import storage
from accounts.models import Account
from webhooks.models import FREE_EVENTS, Endpoint, Message

MESSAGE_BYTES = 2000  # With its attempts.


@storage.store("webhooks")
def _stored(accounts: QuerySet[Account]) -> int:
    endpoints = Endpoint.objects.filter(account__in=accounts)
    messages = Message.objects.filter(endpoint__in=endpoints, event__in=FREE_EVENTS)
    return messages.count() * MESSAGE_BYTES

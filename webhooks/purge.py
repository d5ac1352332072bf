import time
from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from core import tasks
from webhooks.models import Endpoint, EndpointState, Message, MessageStatus

LOG_DAYS = 30
CHUNK = 500
SLICE_SECONDS = 20


def purge() -> None:
    """Forget old messages, and then the deleted endpoints that have none left."""
    cutoff = timezone.now() - timedelta(days=LOG_DAYS)
    deadline = time.monotonic() + SLICE_SECONDS
    old = Message.objects.filter(created_at__lt=cutoff).exclude(
        status=MessageStatus.PENDING, due_at__gte=cutoff
    )
    while time.monotonic() < deadline and not tasks.stopping.is_set():
        if not (ids := list(old.values_list("pk", flat=True)[:CHUNK])):
            break
        old.filter(pk__in=ids).delete()
    Endpoint.objects.filter(
        ~Exists(Message.objects.filter(endpoint=OuterRef("pk"))),
        state=EndpointState.DELETED,
        deleted_at__lt=cutoff,
    ).delete()

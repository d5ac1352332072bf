from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from core.jobs.purging import Purge, Steps, in_pieces
from webhooks.models import Endpoint, EndpointState, Message, MessageStatus

LOG_DAYS = 30


@Purge
def purge() -> Steps:
    """Forget old messages, and then the deleted endpoints that have none left."""
    cutoff = timezone.now() - timedelta(days=LOG_DAYS)
    old = Message.objects.filter(created_at__lt=cutoff)
    yield from in_pieces(old.exclude(status=MessageStatus.PENDING, due_at__gte=cutoff))
    deleted = Endpoint.objects.filter(state=EndpointState.DELETED, deleted_at__lt=cutoff)
    yield from in_pieces(deleted.filter(~Exists(Message.objects.filter(endpoint=OuterRef("pk")))))

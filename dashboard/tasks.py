from django.contrib.sessions.models import Session
from django.utils import timezone

from accounts.models import CacheEntry, Invitation
from core.jobs.purging import Purge, Steps, in_pieces


@Purge
def purge_sessions() -> Steps:
    yield from in_pieces(Session.objects.filter(expire_date__lt=timezone.now()))
    yield from in_pieces(CacheEntry.objects.filter(expires__lt=timezone.now()))
    yield from in_pieces(Invitation.objects.filter(expires_at__lt=timezone.now()))


purge_sessions.register(every=3600)

from django.contrib.sessions.models import Session
from django.utils import timezone

from core.jobs.purging import Purge, Steps, in_pieces


@Purge
def purge_sessions() -> Steps:
    yield from in_pieces(Session.objects.filter(expire_date__lt=timezone.now()))


purge_sessions.register(every=3600)

from django.db import models
from django.utils import timezone

from accounts.models import Account
from core.jobs.leases import Job


class PageCheck(Job):
    """The job that checks an account's gated rows. One for each account makes them take turns."""

    account = models.OneToOneField(Account, models.PROTECT, related_name="+")
    resting = models.JSONField(default=dict, help_text="Origins to leave alone, and until when.")
    failures = models.JSONField(default=dict, help_text="Rows that did not load, and how often.")
    due_at = models.DateTimeField(default=timezone.now, help_text="When a worker may next take it.")

    def __str__(self) -> str:
        return f"Page checks of {self.account}"

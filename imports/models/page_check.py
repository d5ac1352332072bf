from django.db import models
from django.utils import timezone

from accounts.models import Account


class PageCheck(models.Model):
    """The job that checks an account's gated rows. One for each account makes them take turns."""

    account = models.OneToOneField(Account, models.PROTECT, related_name="+")
    resting = models.JSONField(default=dict, help_text="Origins to leave alone, and until when.")
    failures = models.JSONField(default=dict, help_text="Rows that did not load, and how often.")
    lease = models.IntegerField(default=0, help_text="Rises whenever the job changes hands.")
    due_at = models.DateTimeField(default=timezone.now, help_text="When a worker may next take it.")

    def __str__(self) -> str:
        return f"Page checks of {self.account}"

from django.db import models
from django.utils import timezone

from accounts.models import Account
from core.jobs.leases import Job


class Closure(Job):
    """A closed account whose data is not yet known to be gone."""

    account = models.OneToOneField(Account, models.PROTECT, primary_key=True, related_name="+")
    waiting_for = models.TextField(blank=True)
    erased_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        verbose_name = "closing account"

    def __str__(self) -> str:
        return f"Closing of account {self.account_id}"

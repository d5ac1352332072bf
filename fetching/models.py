from django.db import models
from django.utils import timezone

from accounts.models import Account


class Host(models.Model):
    """A site that is being fetched from: who has its slots, and until when it is left alone."""

    name = models.TextField(primary_key=True)
    shares = models.JSONField(default=list)
    resume_at = models.FloatField(default=0, help_text="Seconds since the epoch.")
    used_at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "crawls_host"

    def __str__(self) -> str:
        return self.name


class RenderLessons(models.Model):
    """What an account's fetches have shown about which pages need a browser."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    lessons = models.JSONField(default=dict, help_text="By name: a number, and when it lapses.")

    def __str__(self) -> str:
        return f"Render lessons of account {self.pk}"

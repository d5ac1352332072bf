from django.db import models
from django.utils import timezone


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

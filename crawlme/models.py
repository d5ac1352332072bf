from django.db import models

from core.jobs.leases import Job


class MetricTotal(models.Model):
    """What all processes together have counted for one Prometheus series."""

    series = models.TextField(primary_key=True)
    description = models.TextField()
    value = models.FloatField()

    def __str__(self) -> str:
        return self.series


class AuditSchedule(Job):
    """One row: when the audit runs next, and what it last found."""

    due_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)
    breaches = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return "Audit schedule"

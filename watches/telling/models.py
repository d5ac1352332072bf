from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Account
from core.jobs.leases import Job
from sites.models import Site


class Bulletin(Job):
    """What an account wants to be mailed about its sites, and how far it has been told."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    daily_mail = models.BooleanField()
    monthly_mail = models.BooleanField()
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    counted_until = models.DateField(help_text="Pages lost before this day have their alert.")
    mailed_on = models.DateField(null=True)
    reported_until = models.DateField(help_text="Months before this one have their reports.")
    broken_credentials = models.JSONField(default=list, help_text="The ids that have an alert.")

    def __str__(self) -> str:
        return f"Bulletin of account {self.pk}"


class Subject(models.TextChoices):
    LOST = "lost", "Pages lost"
    TROUBLE = "trouble"
    RECOVERED = "recovered", "Over"
    JUMP = "jump"
    WATCH = "watch", "A watch has failed"
    CREDENTIAL = "credential"


class Alert(models.Model):
    """One thing that an account was told, about a whole site, a watch or a credential."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    site = models.ForeignKey(Site, models.CASCADE, null=True, related_name="alerts")
    subject = models.CharField(max_length=10, choices=Subject)
    about = models.TextField(help_text="The name of the site, watch or credential.")
    message = models.TextField()
    examples = models.JSONField(default=list, help_text="A few of the URLs.")
    created_at = models.DateTimeField(default=timezone.now)
    mailed = models.BooleanField(default=False)
    mailed_to_agency = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["account", "created_at"], name="site_alerts_by_account")]

    def __str__(self) -> str:
        return self.message


class Report(Job):
    """A month of one site. Its figures are stored, so it reads the same whenever it is opened."""

    site = models.ForeignKey(Site, models.CASCADE, related_name="reports", db_index=False)
    month = models.DateField(help_text="Its first day.")
    due_at = models.DateTimeField(null=True, db_index=True)
    figures = models.JSONField(default=dict, help_text="See `watches.telling.figures`.")
    made_at = models.DateTimeField(null=True)
    mail_owed = models.BooleanField(default=False)
    token = models.CharField(max_length=64, blank=True, help_text="Of its link, if it has one.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["site", "month"], name="one_report"),
            models.UniqueConstraint(fields=["token"], condition=~Q(token=""), name="one_link"),
        ]
        indexes = [
            models.Index(fields=["site"], condition=Q(mail_owed=True), name="reports_to_mail")
        ]

    def __str__(self) -> str:
        return f"{self.site}, {self.month:%B %Y}"

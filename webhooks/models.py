import secrets

import orjson
from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.access.visibility import Visibility
from accounts.models import Account
from core.jobs.leases import Job


class EventType(models.TextChoices):
    BATCH_ENDED = "batch.ended", "A batch has ended"
    IMPORT_ENDED = "import.ended", "An import has ended"
    CRAWL_ENDED = "crawl.ended", "A crawl has ended"
    WATCH_FAILED = "watch.failed", "A watch has failed"
    PAGES_LOST = "site.pages_lost", "A site has lost pages"
    SITE_TROUBLE = "site.trouble", "A monitored site is in trouble"
    SITE_RECOVERED = "site.recovered", "A site's trouble is over"
    REPORT_READY = "site.report_ready", "A month's report is ready"
    JUMP_HELD = "jump.held", "A jump in new or changed pages waits for your answer"
    CREDENTIAL_FAILED = "credential.failed", "A credential has stopped working"
    BALANCE_LOW = "balance.low", "The balance is low"
    TEST = "webhook.test", "A test"


# These can come about without a credit being spent.
FREE_EVENTS = (
    EventType.SITE_TROUBLE.value,
    EventType.SITE_RECOVERED.value,
    EventType.PAGES_LOST.value,
    EventType.REPORT_READY.value,
    EventType.JUMP_HELD.value,
    EventType.CREDENTIAL_FAILED.value,
    EventType.IMPORT_ENDED.value,
    EventType.WATCH_FAILED.value,
    EventType.TEST.value,
)


class EndpointState(models.TextChoices):
    ENABLED = "enabled"
    DISABLED = "disabled"
    GONE = "gone", "Disabled by a 410 answer"
    DEAD = "dead", "Disabled after three days of failures"
    # The purge removes the row later. Deleting it at once could break the foreign key of an event
    # being written, and with it the transaction that the event belongs to.
    DELETED = "deleted"


class Endpoint(models.Model):
    account = models.ForeignKey(Account, models.PROTECT, related_name="webhook_endpoints")
    url = models.CharField("URL", max_length=2048)
    description = models.CharField(max_length=200, blank=True)
    events = models.JSONField(default=list, blank=True, help_text="None chosen means all.")
    include_customers = models.BooleanField(
        default=False, help_text="A reseller also receives its customers' events."
    )
    state = models.CharField(max_length=10, choices=EndpointState, default=EndpointState.ENABLED)
    encrypted_secret = models.TextField(editable=False)
    encrypted_old_secret = models.TextField(blank=True, editable=False)
    old_secret_expires_at = models.DateTimeField(null=True, editable=False)
    last_attempt_at = models.DateTimeField(null=True, editable=False)
    failing_since = models.DateTimeField(null=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    deleted_at = models.DateTimeField(null=True, editable=False)

    visibility = Visibility("There is no such webhook endpoint.", kept=Q(deleted_at=None))

    def __str__(self) -> str:
        return f"Endpoint {self.pk}"

    @property
    def enabled(self) -> bool:
        return self.state == EndpointState.ENABLED


class MessageStatus(models.TextChoices):
    PENDING = "PENDING", "Pending"
    DELIVERED = "DELIVERED", "Delivered"
    FAILED = "FAILED", "Failed"


def new_webhook_id() -> str:
    return f"msg_{secrets.token_hex(16)}"


class Message(Job):
    """One event on its way to one endpoint."""

    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="messages", db_index=False)
    webhook_id = models.CharField("webhook-id", max_length=36, default=new_webhook_id)
    event = models.CharField(max_length=20, choices=EventType)
    body = models.TextField()
    status = models.CharField(max_length=10, choices=MessageStatus, default=MessageStatus.PENDING)
    tries = models.PositiveIntegerField(default=0, help_text="Since it was written or resent.")
    due_at = models.DateTimeField(
        null=True,
        default=timezone.now,
        help_text="The next attempt, or the end of this one's lease.",
    )
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["endpoint", "id"], name="messages_by_endpoint"),
            models.Index(
                fields=["endpoint"], condition=Q(event__in=FREE_EVENTS), name="free_messages"
            ),
            models.Index(
                fields=["endpoint", "due_at"],
                condition=Q(due_at__isnull=False),
                name="messages_due",
            ),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(status=MessageStatus.PENDING, due_at__isnull=False)
                | (~Q(status=MessageStatus.PENDING) & Q(due_at=None)),
                name="pending_messages_are_due",
            )
        ]

    def __str__(self) -> str:
        return self.webhook_id

    @property
    def about_account_id(self) -> int:
        """A reseller's endpoint also gets its customers' events."""
        return int(orjson.loads(self.body)["data"]["account_id"])

    @property
    def subject(self) -> str:
        """The name of the batch, import or watch."""
        return str(orjson.loads(self.body)["data"].get("name", ""))


class Attempt(models.Model):
    message = models.ForeignKey(Message, models.CASCADE, related_name="attempts")
    started_at = models.DateTimeField()
    milliseconds = models.PositiveIntegerField()
    http_status = models.PositiveSmallIntegerField("HTTP status", null=True)
    detail = models.TextField(blank=True, help_text="The answer's start, or why none came.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Attempt {self.pk}"

    @property
    def succeeded(self) -> bool:
        return self.http_status is not None and 200 <= self.http_status < 300

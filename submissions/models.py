"""The tables that grow by the URL have no foreign key constraints: checking costs more than the
insert. Nothing they point at can be deleted, and `audit` compares them."""

from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from accounts.access.visibility import Visibility
from accounts.models import Account, Charge
from core.db.keys import UNCHECKED
from core.jobs.leases import Job
from providers.adapter import Action
from providers.models import Provider
from submissions.queue import delivery_names

ACTIONS = [(action.value, action.value) for action in Action]


class Status(models.IntegerChoices):
    PENDING = 0
    PROCESSING = 1
    SUCCESS = 2
    FAILED = 3
    CANCELLED = 4


UNFINISHED = (Status.PENDING, Status.PROCESSING)
REFUNDED = (Status.FAILED, Status.CANCELLED)


class BatchStatus(models.TextChoices):
    PENDING = "PENDING"
    PROCESSING = "PROCESSING"
    COMPLETED = "COMPLETED"
    PARTIAL = "PARTIAL"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


class Batch(models.Model):
    """Kept for ever. Its rows' ids are the `total` numbers from `first_id`."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="batches", db_index=False)
    pool = models.ForeignKey(Account, models.DO_NOTHING, null=True, **UNCHECKED)
    charge = models.ForeignKey(Charge, models.PROTECT, related_name="batches")
    name = models.CharField(max_length=200, blank=True)
    action = models.CharField(max_length=6, choices=ACTIONS)
    idempotency_key = models.CharField(max_length=128, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    paced = models.BooleanField(db_default=False)
    check_pages = models.BooleanField(db_default=False)
    engines = models.SmallIntegerField(db_default=0, help_text="Those that the order named.")
    daily_rate = models.FloatField(
        db_default=0, help_text="URLs a day while it drips; under 1 when shares are days apart."
    )
    hosts = models.TextField(db_default="", help_text="Its URLs', with a space between each two.")
    first_id = models.BigIntegerField()
    unit_price = models.BigIntegerField()
    discount = models.BigIntegerField(db_default=0, help_text="On rows with cheaper engines.")
    failed_discount = models.BigIntegerField(db_default=0, help_text="The failed rows' part of it.")
    rebated = models.BigIntegerField(db_default=0, help_text="Refunded for rows never indexed.")
    status = models.CharField(max_length=10, choices=BatchStatus)
    total = models.IntegerField()
    queued = models.IntegerField()
    processing = models.IntegerField(db_default=0)
    successful = models.IntegerField(db_default=0)
    failed = models.IntegerField(db_default=0, help_text="Cancelled rows count here too.")
    cancelled = models.IntegerField(db_default=0)
    purged = models.IntegerField(db_default=0)
    purged_failed = models.IntegerField(db_default=0)
    created_at = models.DateTimeField()
    completed_at = models.DateTimeField(null=True)

    visibility = Visibility("There is no such batch.", is_work=True, hosts="hosts")

    class Meta:
        verbose_name_plural = "batches"
        indexes = [
            models.Index(fields=["account", "id"], name="batches_by_account"),
            models.Index(fields=["account", "status", "id"], name="batches_by_status"),
            models.Index(
                fields=["status", "id"], condition=~Q(status="COMPLETED"), name="batches_amiss"
            ),
            models.Index(
                fields=["pool", "id"], condition=Q(pool__isnull=False), name="batches_by_pool"
            ),
            models.Index(
                fields=["pool", "status", "id"],
                condition=Q(pool__isnull=False),
                name="batches_by_pool_status",
            ),
            models.Index(fields=["first_id"], name="batches_by_row"),
            models.Index(fields=["created_at"], condition=Q(purged__gt=0), name="batches_purged"),
            models.Index(
                fields=["created_at", "id"],
                condition=Q(purged__lt=F("total")),
                name="batches_to_purge",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "idempotency_key"],
                condition=Q(idempotency_key__gt=""),
                name="one_batch_per_key",
            ),
            models.CheckConstraint(
                condition=Q(
                    total=F("queued") + F("processing") + F("successful") + F("failed"),
                    queued__gte=0,
                    processing__gte=0,
                ),
                name="batch_counters_add_up",
            ),
        ]

    def __str__(self) -> str:
        return self.name or f"Batch {self.pk}"

    @property
    def row_ids(self) -> range:
        return range(self.first_id, self.first_id + self.total)

    @property
    def rows(self) -> "models.QuerySet[Submission]":
        """There is no index on `Submission.batch`: go through this."""
        return Submission.objects.filter(id__range=(self.first_id, self.row_ids[-1]))

    @property
    def credit_cost(self) -> int:
        return self.unit_price * self.total - self.discount

    @property
    def refunded(self) -> int:
        return self.unit_price * self.failed - self.failed_discount + self.rebated

    @property
    def pending(self) -> int:
        return self.queued + self.processing

    @property
    def failed_uncancelled(self) -> int:
        return self.failed - self.cancelled


class Submission(models.Model):
    """Every index here is paid for twice a URL; `reports.listing` knows how to use them."""

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    pool = models.ForeignKey(Account, models.DO_NOTHING, null=True, **UNCHECKED)
    batch = models.ForeignKey(Batch, models.DO_NOTHING, **UNCHECKED)
    url = models.TextField("URL")
    url_hash = models.BigIntegerField()
    status = models.SmallIntegerField(choices=Status)
    reason = models.TextField(db_default="", blank=True)
    promised = models.IntegerField(db_default=0, help_text="See `providers.engines`.")
    told = models.SmallIntegerField(db_default=0)
    price = models.IntegerField()
    rebated = models.BooleanField(null=True, help_text="True if refunded as never indexed.")
    submitted_at = models.DateTimeField()
    updated_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["account", "status", "id"], name="rows_by_account"),
            models.Index(
                fields=["pool", "status", "id"],
                condition=Q(pool__isnull=False),
                name="rows_by_pool",
            ),
            models.Index(fields=["url_hash", "submitted_at"], name="rows_by_url"),
        ]

    def __str__(self) -> str:
        return self.url


class Resubmission(models.Model):
    """Failed rows of one batch that were submitted again as another. A row is in at most one."""

    source = models.ForeignKey(Batch, models.PROTECT, related_name="resubmissions")
    batch = models.OneToOneField(Batch, models.PROTECT, related_name="resubmission_of")
    row_ids = models.TextField(help_text="A JSON array.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Batch {self.source_id} as batch {self.batch_id}"


class StatusCounts(models.Model):
    """How many stored rows are in each status, so that no list has to count them."""

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    of_customers = models.BooleanField(help_text="A reseller's second row.")
    pending = models.BigIntegerField()
    processing = models.BigIntegerField()
    success = models.BigIntegerField()
    failed = models.BigIntegerField()
    cancelled = models.BigIntegerField()

    class Meta:
        db_table = "submissions_tally"
        constraints = [
            models.UniqueConstraint(fields=["account", "of_customers"], name="one_tally")
        ]

    def __str__(self) -> str:
        return f"Status counts of account {self.account_id}"


class Usage(models.Model):
    """What became of an account's URLs for one host, by UTC day of submission. Never purged.

    Each day also has a row of totals. A reseller has the same rows for its customers together.
    """

    OWN_TOTAL, CUSTOMERS_TOTAL = TOTALS = ("/own", "/customers")  # In `host`.

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    day = models.DateField()
    host = models.TextField()
    of_customers = models.BooleanField(db_default=False)
    submitted = models.BigIntegerField()
    successful = models.BigIntegerField()
    failed = models.BigIntegerField(help_text="Cancelled rows count here too.")
    cancelled = models.BigIntegerField(db_default=0, help_text="A part of `failed`.")
    spent = models.BigIntegerField(help_text="Net of refunds.")
    first_id = models.BigIntegerField(help_text="The rows' ids lie between this and `last_id`.")
    last_id = models.BigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["account", "host", "day", "of_customers"], name="usage_by_host")
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "of_customers", "day", "host"], name="one_usage_row"
            )
        ]

    def __str__(self) -> str:
        return f"{self.host} on {self.day}"


class Lane(models.Model):
    """Queued URLs that all route alike. It holds their wait, so a backlog is never rewritten."""

    UNROUTED = 0  # In `line`.

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    action = models.CharField(max_length=6, choices=ACTIONS)
    base = models.TextField(help_text="An origin, with a path prefix where paths route apart.")
    owed = models.IntegerField(db_default=0, help_text="Engines to tell; 0 before any promise.")
    next_at = models.DateTimeField(help_text="When it may next have something to claim.")
    line = models.BigIntegerField(
        null=True, help_text="Null while it sleeps. Once due: 0, or the provider that it is for."
    )
    excused_until = models.DateTimeField(null=True, help_text="The last known reset it waited for.")
    reason = models.TextField(db_default="", help_text="Why it had nowhere to go, for customers.")
    detail = models.TextField(db_default="", help_text="The same for the operator.")

    class Meta:
        indexes = [
            models.Index(
                fields=["line", "account", "next_at"],
                condition=Q(line__isnull=False),
                name="lanes_in_line",
            ),
            models.Index(fields=["next_at"], condition=Q(line=None), name="lanes_asleep"),
            models.Index(fields=["account"], condition=Q(reason__gt=""), name="lanes_held_up"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["base", "account", "action", "owed"], name="one_lane")
        ]

    def __str__(self) -> str:
        return self.base


class Delivery(models.Model):
    """One handover to one provider, from the claim until the last of its URLs is answered."""

    name = models.UUIDField(default=delivery_names.new)
    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    provider = models.ForeignKey(
        Provider, models.PROTECT, related_name="deliveries", db_index=False
    )
    route = models.JSONField()
    action = models.CharField(max_length=6, choices=ACTIONS)
    size = models.IntegerField()
    state = models.JSONField(default=dict, help_text="The adapter's own notes.")
    accepted = models.BooleanField(default=False)
    turn = models.IntegerField(default=1, help_text="Rises with each lease; an old one is void.")
    leased = models.BooleanField(default=True)
    follows = models.BooleanField(db_default=False, help_text="It shares another's call in flight.")
    due_at = models.DateTimeField(null=True, help_text="The lease's end, or the next look.")
    row_ids = models.TextField(db_default="[]", help_text="See `submissions.reports.history`.")
    first_id = models.BigIntegerField(db_default=0)
    last_id = models.BigIntegerField(db_default=0)
    waited = models.TextField(db_default="", help_text="What held its URLs up before it.")
    answers = models.TextField(db_default="[]", help_text="See `submissions.reports.history`.")
    summary = models.TextField(blank=True, help_text="The provider's last answer.")
    created_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(
                fields=["due_at"], condition=Q(due_at__isnull=False), name="open_deliveries"
            ),
            models.Index(fields=["provider", "due_at"], condition=Q(leased=True), name="in_flight"),
            models.Index(fields=["provider", "id"], name="deliveries_by_provider"),
            models.Index(
                fields=["account", "created_at", "first_id", "last_id"], name="deliveries_by_row"
            ),
        ]

    def __str__(self) -> str:
        return self.name.hex


class Parcel(models.Model):
    """Unfinished rows of one batch and origin. Each such row is in exactly one parcel.

    A parcel is in a lane, or with a delivery, or with neither: held until its pages are checked.
    """

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    batch = models.ForeignKey(Batch, models.DO_NOTHING, db_constraint=False, related_name="parcels")
    lane = models.ForeignKey(Lane, models.DO_NOTHING, null=True, **UNCHECKED)
    delivery = models.ForeignKey(Delivery, models.DO_NOTHING, null=True, **UNCHECKED)
    action = models.CharField(max_length=6, choices=ACTIONS)
    origin = models.TextField()
    row_ids = models.TextField(help_text="A JSON array, in order.")
    first_id = models.BigIntegerField()
    size = models.IntegerField()
    status = models.SmallIntegerField(choices=Status)
    attempts = models.IntegerField()
    promised = models.IntegerField(db_default=0)
    told = models.SmallIntegerField(db_default=0)
    reason = models.TextField(db_default="", help_text="The last answer, if that was no yes.")
    due_at = models.DateTimeField()
    since = models.DateTimeField(help_text="When it was first due; the queue limit counts from it.")

    class Meta:
        indexes = [
            models.Index(
                fields=["lane", "due_at", "first_id"],
                condition=Q(lane__isnull=False),
                name="parcels_in_lane",
            ),
            models.Index(
                fields=["delivery"], condition=Q(delivery__isnull=False), name="parcels_out"
            ),
            models.Index(
                fields=["account", "due_at"],
                condition=Q(lane=None, delivery=None),
                name="parcels_gated",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.size} of batch {self.batch_id} for {self.origin}"


class Intervention(models.Model):
    """What someone did to a batch's rows; see `submissions.interventions`."""

    batch = models.ForeignKey(Batch, models.PROTECT, related_name="+")
    actor = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+", db_index=False)
    deed = models.TextField(help_text="Follows the actor's name.")
    row_ids = models.TextField(blank=True, help_text="A JSON array; blank for the unfinished rows.")
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.deed


class Restore(Job):
    """Deliveries are held from a restore until its release; see `submissions.queue.restores`."""

    backed_up_at = models.DateTimeField()
    created_at = models.DateTimeField("restored at")
    last_delivery_id = models.BigIntegerField(help_text="The last that the backup holds.")
    search_due_at = models.DateTimeField(null=True)
    findings = models.JSONField(default=dict)
    release_asked_at = models.DateTimeField(null=True)
    released_at = models.DateTimeField(null=True)
    released_by = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Restore of {self.created_at:%Y-%m-%d %H:%M}"


class PageCheck(Job):
    """The job that checks an account's held rows. One for each account makes them take turns."""

    account = models.OneToOneField(Account, models.PROTECT, related_name="+")
    cooling = models.JSONField(default=dict, help_text="Origins to leave alone, and until when.")
    failures = models.JSONField(default=dict, help_text="Rows that did not load, and how often.")
    due_at = models.DateTimeField(default=timezone.now, help_text="When a worker may next take it.")

    class Meta:
        db_table = "imports_pagecheck"

    def __str__(self) -> str:
        return f"Page checks of {self.account}"


class Guarantee(models.Model):
    """Successful rows that are refunded if their provider reports them as never indexed.

    It outlasts the rows, which can be purged before the report comes.
    """

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    delivery_name = models.CharField(max_length=32, db_index=True)
    rows = models.JSONField(help_text="By URL: its row's id, its batch's, and its price.")

    def __str__(self) -> str:
        return self.delivery_name


class Earning(models.Model):
    """What one provider's work for one tenant came to in a UTC month. Never purged."""

    CRAWLS = 0  # In `provider_id`.

    month = models.DateField()
    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    provider_id = models.BigIntegerField()
    urls = models.BigIntegerField(help_text="Those that the provider took, or pages crawled.")
    unindexed = models.BigIntegerField(help_text="Those that the provider refunded.")
    credits = models.BigIntegerField()
    revenue = models.FloatField(help_text="The credits, at what the tenant had paid for one.")

    class Meta:
        verbose_name_plural = "margin"
        constraints = [
            models.UniqueConstraint(fields=["month", "account", "provider_id"], name="one_earning")
        ]

    def __str__(self) -> str:
        return f"Earnings of {self.month:%Y-%m}"


class ProviderCost(models.Model):
    provider = models.ForeignKey(Provider, models.CASCADE, related_name="+", db_index=False)
    since = models.DateField(help_text="It holds from the start of this month until the next cost.")
    per_url = models.DecimalField(
        "cost of a URL",
        max_digits=12,
        decimal_places=6,
        validators=[MinValueValidator(0)],
        help_text="In the currency that the option `currency` names.",
    )

    class Meta:
        ordering = ["provider", "-since"]
        constraints = [
            models.UniqueConstraint(fields=["provider", "since"], name="one_cost_a_month")
        ]

    def __str__(self) -> str:
        return f"{self.provider} from {self.since:%B %Y}"

    def clean(self) -> None:
        if self.since:
            self.since = self.since.replace(day=1)

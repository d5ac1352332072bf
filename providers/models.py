import uuid
from typing import Any

from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from xxhash import xxh3_64_intdigest

from accounts.access.visibility import Visibility
from accounts.models import Account, Charge
from core.db.keys import UNCHECKED
from core.encryption import decrypt, encrypt
from core.jobs.leases import Job
from providers.adapter import Adapter
from providers.registry import SANDBOX, adapter_class


def _limit(name: str, help_text: str) -> "models.PositiveIntegerField[int | None, int | None]":
    return models.PositiveIntegerField(
        name, null=True, blank=True, validators=[MinValueValidator(1)], help_text=help_text
    )


class LastAnswer(models.TextChoices):
    NONE = ""
    GOOD = "good"  # To a test, or to a delivery.
    FAILED_TEST = "failed_test"


class Connection(Job):
    """What it takes to call a provider, and what the last test of that found."""

    encrypted_config = models.TextField(editable=False)
    daily_quota = _limit("daily quota", "URLs a day, if the provider has granted another figure.")
    quota_holder = models.TextField(blank=True, editable=False)
    sites_known = models.BooleanField(default=False, editable=False)
    check_message = models.TextField(blank=True, editable=False)
    last_answer = models.CharField(
        max_length=11, choices=LastAnswer, blank=True, db_default="", default="", editable=False
    )
    checked_at = models.DateTimeField(null=True, editable=False)
    next_check_at = models.DateTimeField(default=timezone.now, editable=False, db_index=True)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True

    @property
    def config(self) -> dict[str, Any]:
        return decrypt(self.encrypted_config) if self.encrypted_config else {}

    @config.setter
    def config(self, value: dict[str, Any]) -> None:
        self.encrypted_config = encrypt(value)


class Provider(Connection):
    kind = models.CharField(max_length=50)
    name = models.CharField(max_length=100)
    is_active = models.BooleanField("active", default=True)
    retired = models.BooleanField(
        db_default=False,
        default=False,
        help_text="Until it is retired, a provider that is off still sets what URLs are promised.",
    )
    engines = models.SmallIntegerField(
        db_default=0, default=0, help_text="Those that it reaches, where its kind states none."
    )
    position = models.IntegerField(default=0, help_text="Lower goes first.")
    for_customers = models.BooleanField(
        default=False, editable=False, help_text="It has no credential: customers bring their own."
    )
    also_notify = models.BooleanField(
        default=False,
        help_text="Tell it about URLs that another provider took, free and best effort."
        " It decides a URL's status only where no other provider can serve.",
    )
    waits_for_quota = models.BooleanField(
        "wait for its quota",
        default=False,
        help_text="When its daily quota is spent, URLs wait for the reset and do not move on.",
    )
    accounts = models.ManyToManyField(
        Account,
        blank=True,
        related_name="+",
        help_text="Serve only these, and the customers of those that are resellers. Empty: all.",
    )
    hosts = models.TextField(
        blank=True, help_text="Serve only these and their subdomains, one a line. Empty: all."
    )
    marked_pages = models.TextField(
        "job and livestream pages",
        blank=True,
        help_text="Addresses under which you mark every page as such, one a line.",
    )
    max_in_flight = _limit("calls at once", "Overrides the adapter's own limit.")
    calls_per_minute = _limit("calls a minute", "Overrides the adapter's own limit.")
    balance = models.FloatField(null=True, editable=False, help_text="In URLs.")
    low_balance = models.PositiveIntegerField(
        default=100, help_text="Alert the admins when its balance pays for fewer URLs."
    )

    class Meta:
        ordering = ["position", "id"]
        constraints = [
            models.UniqueConstraint(fields=["kind"], condition=Q(kind=SANDBOX), name="one_sandbox"),
            models.UniqueConstraint(
                fields=["kind"], condition=Q(for_customers=True), name="one_for_customers"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def adapter_class(self) -> type[Adapter]:
        return adapter_class(self.kind)

    def connect(self) -> Adapter:
        return self.adapter_class(self.config)


class Credential(Connection):
    """An account's own key. It serves that account's URLs, and the hosts that it is lent for."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="credentials")
    provider = models.ForeignKey(Provider, models.PROTECT, related_name="credentials")
    name = models.CharField(max_length=100)
    key_digest = models.CharField(max_length=64, blank=True, editable=False, db_index=True)
    confined = models.BooleanField(
        default=False, editable=False, help_text="Its own account too needs a loan for each host."
    )

    visibility = Visibility("There is no such credential.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    def connect(self) -> Adapter:
        """The endpoint is always the operator's."""
        return self.provider.adapter_class(self.config | self.provider.config)


class Coverage(models.Model):
    """A site that a provider says a credential may speak for. No `credential`: the operator's."""

    provider = models.ForeignKey(Provider, models.CASCADE, related_name="coverage")
    credential = models.ForeignKey(Credential, models.CASCADE, null=True, related_name="coverage")
    owner = models.BigIntegerField(help_text="The credential's account, or 0.")
    site = models.TextField(help_text="The provider's own name for it.")
    host = models.TextField()
    prefix = models.TextField(blank=True, help_text="Empty for a domain with its subdomains.")
    can_submit = models.BooleanField()

    class Meta:
        ordering = ["host", "prefix"]
        indexes = [models.Index(fields=["host", "owner"], name="coverage_by_host")]

    def __str__(self) -> str:
        return self.prefix or self.host


class Loan(models.Model):
    """One host for which a customer may use its agency's credential, or its own confined one."""

    credential = models.ForeignKey(Credential, models.CASCADE, related_name="loans")
    account = models.ForeignKey(Account, models.CASCADE, related_name="loans", db_index=False)
    host = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["host"], name="loans_by_host")]
        constraints = [
            models.UniqueConstraint(fields=["account", "host", "credential"], name="one_loan")
        ]

    def __str__(self) -> str:
        return self.host

    @property
    def engine(self) -> str:
        adapter = self.credential.provider.adapter_class
        return adapter.engines[0] if adapter.engines else adapter.label


class Cause(models.TextChoices):
    FAULTS = "faults", "Failing"
    THROTTLED = "throttled", "Asked to slow down"
    QUOTA = "quota", "Daily quota spent"
    BALANCE = "balance", "Out of balance"
    BROKEN = "broken", "Credential refused"
    REFUSED = "refused", "Site refused"


class Cooldown(models.Model):
    """Something that failed and is left alone for a while. Zero and empty stand for "all"."""

    provider = models.ForeignKey(Provider, models.CASCADE, related_name="cooldowns")
    credential = models.BigIntegerField()
    owner = models.BigIntegerField(help_text="The account, where only one is affected.")
    host = models.TextField(blank=True)
    place = models.TextField(blank=True, help_text="The site, key file or origin on that host.")
    cause = models.CharField(max_length=10, choices=Cause)
    failures = models.IntegerField()
    failed_at = models.DateTimeField(db_index=True)
    until = models.DateTimeField()
    probing_until = models.DateTimeField(null=True)
    reason = models.TextField(help_text="For the customer.")
    detail = models.TextField(help_text="For the operator.")

    class Meta:
        db_table = "providers_rest"
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "host", "provider", "credential", "place"], name="one_rest"
            )
        ]

    def __str__(self) -> str:
        return self.get_cause_display()


class SiteRefusal(models.Model):
    """A provider's last answer about a host was to refuse it. Unlike a cooldown, it stays."""

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    host = models.TextField()
    provider = models.ForeignKey(Provider, models.CASCADE, **UNCHECKED)
    credential = models.BigIntegerField(help_text="0 for the operator's.")
    place = models.TextField(help_text="The site, key file or origin on that host.")
    reason = models.TextField(help_text="For the customer.")
    since = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["account", "host", "provider", "credential", "place"], name="one_refusal"
            )
        ]

    def __str__(self) -> str:
        return self.place


class Quota(models.Model):
    """What has been used of one daily allowance."""

    key = models.TextField(primary_key=True)
    used = models.IntegerField()
    reported = models.IntegerField(null=True, help_text="Today's limit, where the provider says.")
    resets_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.key


class Rate(models.Model):
    key = models.TextField(primary_key=True)
    calls = models.TextField(help_text="JSON: [second, count] for the last minute, oldest first.")

    def __str__(self) -> str:
        return self.key


class FollowUp(Job):
    """URLs that a provider has just taken, kept until what follows from that is arranged."""

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    provider = models.ForeignKey(Provider, models.CASCADE, **UNCHECKED)
    action = models.CharField(max_length=6)
    name = models.CharField(max_length=32)
    state = models.JSONField()
    told = models.SmallIntegerField(db_default=0, help_text="The engines that need no notice.")
    reached = models.SmallIntegerField(db_default=0, help_text="The engines told of `done`.")
    taken = models.JSONField(help_text="To tell the other engines about.")
    done = models.JSONField(help_text="To note as sent, and learn the index status of.")
    due_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.name


class Notice(Job):
    """URLs to tell an `also_notify` provider about. No status or credit depends on it."""

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    provider = models.ForeignKey(Provider, models.CASCADE, **UNCHECKED)
    action = models.CharField(max_length=6)
    base = models.TextField()
    urls = models.JSONField()
    failures = models.IntegerField(default=0)
    leased = models.BooleanField(
        default=False, help_text="Its lease has one of the provider's calls."
    )
    due_at = models.DateTimeField(db_index=True)
    created_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["provider", "due_at"], condition=Q(leased=True), name="notifying")
        ]

    def __str__(self) -> str:
        return self.base


class AwaitedReport(Job):
    """A finished delivery whose provider will later say which of its URLs got indexed."""

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    provider = models.ForeignKey(Provider, models.CASCADE, **UNCHECKED)
    name = models.CharField(max_length=32)
    state = models.JSONField()
    urls = models.JSONField()
    due_at = models.DateTimeField(db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class SearchReading(Job):
    """How far a site's search data has been read."""

    account = models.ForeignKey(Account, models.DO_NOTHING, **UNCHECKED)
    host = models.TextField()
    steps = models.JSONField(default=list, help_text="Still to read: property, day and first row.")
    begun_at = models.DateTimeField(null=True, help_text="The start of its latest round.")
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "host"], name="one_reading")]

    def __str__(self) -> str:
        return self.host


class BoughtCheck(Job):
    """URLs that are paid for, and whose index status a provider has yet to give."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="+")
    provider = models.ForeignKey(Provider, models.SET_NULL, null=True, related_name="+")
    charge = models.OneToOneField(Charge, models.PROTECT, related_name="+")
    name = models.UUIDField(default=uuid.uuid4)
    urls = models.JSONField()
    sent = models.BooleanField(default=False, help_text="The provider may have it.")
    state = models.JSONField(default=dict)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name.hex


class LinkState(models.TextChoices):
    PENDING = "pending", "Not checked yet"
    LINKED = "linked"
    MISSING = "missing", "No link"
    GONE = "gone", "Page gone"
    UNREADABLE = "unreadable"


class Backlink(Job):
    """A page that should link to a target, and what our last look at it found."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="+")
    digest = models.BigIntegerField(help_text="Of both URLs, which are too long for an index.")
    url = models.TextField("URL")
    target = models.TextField()
    state = models.TextField(choices=LinkState, default=LinkState.PENDING.value)
    rel = models.TextField(blank=True)
    followed = models.BooleanField(null=True)
    problem = models.TextField(blank=True)
    checked_at = models.DateTimeField(null=True)
    linked_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)

    visibility = Visibility("There is no such backlink.", url="url")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "digest"], name="one_backlink")]

    def __str__(self) -> str:
        return self.url

    @classmethod
    def of(cls, account_id: int, url: str, target: str) -> "Backlink":
        digest = xxh3_64_intdigest(f"{url} {target}".encode()) >> 1
        return cls(account_id=account_id, digest=digest, url=url, target=target)

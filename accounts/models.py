import secrets
import unicodedata
import uuid
from functools import cached_property
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models, transaction
from django.db.models import F, Q
from django.db.models.functions import Lower
from django.db.models.lookups import Exact
from django.utils import timezone

from accounts.access.declarations import Visibility
from core.db.keys import UNCHECKED
from core.errors import Forbidden
from core.jobs.leases import Job


class Role(models.TextChoices):
    ADMIN = "admin"
    RESELLER = "reseller"
    CUSTOMER = "customer"


def new_indexnow_key() -> str:
    return secrets.token_hex(16)


def _named(name: str | None) -> Exact:
    """Names match in any letter case, and in any of Unicode's spellings."""
    return Exact(Lower("name"), Lower(models.Value(unicodedata.normalize("NFKC", name or ""))))


NO_CONTROLS = RegexValidator(r"[\x00-\x1f\x7f]", "Use no control characters.", inverse_match=True)


class AccountManager(models.Manager["Account"]):
    def get_by_natural_key(self, name: str) -> "Account":
        return self.get(_named(name))

    def visible_to(self, account_id: int) -> models.QuerySet["Account"]:
        """The account itself, and its customers if it is a reseller."""
        return self.filter(Q(pk=account_id) | Q(reseller_id=account_id))


class Account(models.Model):
    name = models.CharField(max_length=150, unique=True, validators=[NO_CONTROLS])
    email = models.EmailField(blank=True)
    role = models.CharField(max_length=10, choices=Role, default=Role.CUSTOMER)
    reseller = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="customers",
        db_index=False,
        limit_choices_to={"role": Role.RESELLER},
    )
    sandbox = models.BooleanField(default=False, help_text="Its URLs reach no search engine.")
    is_active = models.BooleanField("active", default=True)
    suspended_by_reseller = models.BooleanField(default=False, editable=False)
    api_access = models.BooleanField("API access", default=False)
    api_access_requested_at = models.DateTimeField("API access requested at", null=True, blank=True)
    api_access_denied_at = models.DateTimeField(null=True, editable=False)
    rate_limit_per_minute = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1)], help_text="Overrides the option."
    )
    active_crawls = models.PositiveIntegerField(
        null=True, blank=True, help_text="Overrides the option."
    )
    free_fetches_per_day = models.PositiveIntegerField(
        null=True, blank=True, help_text="Overrides the options. A reseller's customers share it."
    )
    free_storage_mb = models.PositiveIntegerField(
        "free storage in MB",
        null=True,
        blank=True,
        help_text="Overrides the options. A reseller's customers share it.",
    )
    indexnow_key = models.CharField(
        "IndexNow key", max_length=128, default=new_indexnow_key, editable=False
    )
    balance = models.BigIntegerField(default=0, editable=False)
    debt = models.BigIntegerField(default=0, db_default=0, editable=False)
    prices = models.JSONField(
        null=True, editable=False, help_text="Its own figures for some of the price options."
    )
    low_balance_threshold = models.BigIntegerField(default=100_00, editable=False)
    closed_at = models.DateTimeField(null=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects: ClassVar[AccountManager] = AccountManager()

    class Meta:
        indexes = [
            models.Index(fields=["reseller", "id"], name="customers_by_reseller"),
            models.Index(
                fields=["api_access_requested_at"],
                condition=Q(api_access_requested_at__isnull=False),
                name="access_requests",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                Lower("name"), name="account_name", violation_error_message="This name is taken."
            ),
            models.CheckConstraint(condition=Q(balance__gte=0), name="balance_not_negative"),
            models.CheckConstraint(condition=Q(debt__gte=0), name="debt_not_negative"),
            models.CheckConstraint(
                condition=Q(reseller=None) | Q(role=Role.CUSTOMER),
                name="only_customers_have_resellers",
                violation_error_message="Only a customer can have a reseller.",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, **kwargs: Any) -> None:
        """Never writes the balance or the debt, which only the ledger moves."""
        with transaction.atomic():
            if not self._state.adding:
                every_field = [f.name for f in self._meta.concrete_fields if not f.primary_key]
                kwargs["update_fields"] = set(kwargs.get("update_fields") or every_field) - {
                    "balance",
                    "debt",
                    "closed_at",
                }
            if self._state.adding or kwargs["update_fields"] & {"reseller", "sandbox", "role"}:
                family = Account.objects.filter(pk__in=[self.pk or 0, self.reseller_id or 0])
                list(family.select_for_update(no_key=True).order_by("pk").values_list("pk"))
                self._check_family()
            super().save(**kwargs)
            self.require_open()  # After the write, which waited for any closing to commit.

    def require_open(self) -> None:
        if Account.objects.filter(pk=self.pk, closed_at__isnull=False).exists():
            raise Forbidden("This account is closed, which cannot be undone.")

    def clean(self) -> None:
        self.name = unicodedata.normalize("NFKC", self.name)
        self._check_family()

    def _check_family(self) -> None:
        """Play credits and allowances must never turn into money."""
        if self.reseller_id:
            reseller = Account.objects.get(pk=self.reseller_id)
            if reseller.role != Role.RESELLER or reseller.pk == self.pk:
                raise ValidationError(f"{reseller} is not a reseller.")
            if reseller.closed_at:
                raise ValidationError(f"{reseller} is closed.")
            if reseller.sandbox != self.sandbox:
                raise ValidationError("A customer and its reseller are both sandbox or both live.")
        if self._state.adding:
            return
        stored = Account.objects.get(pk=self.pk)
        moved = (stored.reseller_id, stored.sandbox) != (self.reseller_id, self.sandbox)
        if moved and self.entries.exists():
            raise ValidationError(
                "The reseller and sandbox flag are fixed once credits have moved."
            )
        leaves = stored.reseller_id and stored.reseller_id != self.reseller_id
        if leaves and self.activity.filter(actor=stored.reseller_id).exists():
            raise ValidationError(
                f"{stored.reseller} has managed this account, and may hold its passwords and keys."
                " Make a new account instead."
            )
        if (stored.role, stored.sandbox) != (self.role, self.sandbox) and self.customers.exists():
            raise ValidationError("A reseller with customers keeps its role and sandbox flag.")

    @property
    def is_staff(self) -> bool:
        return self.is_active and self.role == Role.ADMIN


class UserManager(BaseUserManager["User"]):
    def named(self, name: str | None) -> models.QuerySet["User"]:
        return self.filter(_named(name))

    def get_by_natural_key(self, username: str | None) -> "User":
        return self.named(username).get()


class User(AbstractBaseUser):
    """A person, who signs in. Credits and work belong to accounts."""

    name = models.CharField(max_length=150, unique=True, validators=[NO_CONTROLS])
    email = models.EmailField(blank=True, db_index=True)
    must_confirm_email = models.BooleanField(default=False, editable=False)
    known_to = models.ForeignKey(
        Account,
        models.DO_NOTHING,
        null=True,
        editable=False,
        help_text="An account whose people may hold a way to sign in as this person.",
        **UNCHECKED,
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "name"

    class Meta:
        verbose_name, verbose_name_plural = "person", "people"
        constraints = [
            models.UniqueConstraint(
                Lower("name"), name="user_name", violation_error_message="This name is taken."
            )
        ]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def admin_account(self) -> Account | None:
        """Only its owners are admins."""
        owned = Account.objects.filter(memberships__user=self, memberships__role=TeamRole.OWNER)
        return owned.filter(role=Role.ADMIN, is_active=True).order_by("pk").first()

    @property
    def is_staff(self) -> bool:
        return self.admin_account is not None

    def has_perm(self, perm: str, obj: object = None) -> bool:
        return self.is_staff

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff


class TeamRole(models.TextChoices):
    OWNER = "owner"
    MEMBER = "member"
    VIEWER = "viewer"


class Membership(models.Model):
    account = models.ForeignKey(Account, models.CASCADE, related_name="memberships", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=6, choices=TeamRole)
    created_at = models.DateTimeField(default=timezone.now)

    visibility = Visibility("There is no such person in this account.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "user"], name="one_membership")]

    def __str__(self) -> str:
        return f"User {self.user_id} in account {self.account_id}"


class CacheEntry(models.Model):
    """Django's database cache, in which allauth counts attempts and notes used codes."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.cache_key


class ApiKey(models.Model):
    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="key")
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=16, help_text="The key's last characters.")
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"uidx_…{self.hint}"


class KeyPeriod(models.TextChoices):
    DAY = "day", "a day"
    WEEK = "week", "a week"
    MONTH = "month", "a month"
    TOTAL = "total", "in total"


class NamedKey(models.Model):
    """A key with limits. `ApiKey` is the account's main key, which has none."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="named_keys")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=16, help_text="The key's last characters.")
    scopes = models.TextField(help_text="With a space between each two.")
    hosts = models.TextField(blank=True, help_text="Likewise. None means every host.")
    spending_cap = models.BigIntegerField(null=True, blank=True)
    cap_period = models.CharField(max_length=5, choices=KeyPeriod, default=KeyPeriod.MONTH)
    expires_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    visibility = Visibility("There is no such key.", kept=Q(revoked_at=None))

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "REVOKED"
        return "EXPIRED" if self.expires_at and self.expires_at <= timezone.now() else "ACTIVE"


class KeySpending(models.Model):
    """What a named key's charges took on one day, less what has come back of that."""

    key = models.ForeignKey(NamedKey, models.CASCADE, related_name="spending", db_index=False)
    day = models.DateField()
    hold_id = models.BigIntegerField(help_text="The hold that this was added to, or 0.")
    amount = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key", "day", "hold_id"], name="one_key_spending"),
            models.CheckConstraint(condition=Q(amount__gte=0), name="key_spending_not_negative"),
        ]

    def __str__(self) -> str:
        return f"Key {self.key_id} on {self.day}"


class Invitation(models.Model):
    """A link that lets one person join an account or, with `user`, choose that one's password."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=6, choices=TeamRole)
    email = models.EmailField(blank=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    password_digest = models.CharField(max_length=64, blank=True)
    made_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    encrypted_token = models.TextField(blank=True)
    mailed = models.BooleanField(default=False)
    expires_at = models.DateTimeField()

    visibility = Visibility("There is no such invitation.", is_work=True)

    def __str__(self) -> str:
        return f"Invitation of account {self.account_id}"


class Brand(models.Model):
    reseller = models.OneToOneField(Account, models.CASCADE, primary_key=True)
    # In the logo's address, which the pages before sign-in show too.
    public_id = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.CharField(max_length=150)
    logo = models.BinaryField(default=b"")
    logo_type = models.CharField(max_length=20, blank=True)
    updated_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.name


class BlockedHost(models.Model):
    """Write through `access.blocked_hosts`, which tells the other processes."""

    MAX_NOTE_LENGTH = 200

    host = models.TextField(unique=True)
    note = models.CharField(max_length=MAX_NOTE_LENGTH, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.host


def new_host_token() -> str:
    return secrets.token_hex(16)


class AgencyHost(Job):
    """A reseller's own host name. It is served while it is proved and approved."""

    reseller = models.OneToOneField(Account, models.CASCADE, related_name="+")
    name = models.CharField(max_length=253)
    token = models.CharField(max_length=32, default=new_host_token)
    proved_at = models.DateTimeField(null=True)
    approved_at = models.DateTimeField(null=True)
    declined_at = models.DateTimeField(null=True)
    missing_since = models.DateTimeField("proof missing since", null=True)
    due_at = models.DateTimeField(null=True, help_text="The next look at its proof.")

    class Meta:
        verbose_name = "agency host name"
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=Q(proved_at__isnull=False), name="one_owner_of_a_host"
            ),
            models.CheckConstraint(
                condition=Q(approved_at=None) | Q(proved_at__isnull=False), name="proved_first"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def record_name(self) -> str:
        return f"_host-proof.{self.name}"

    @property
    def record_text(self) -> str:
        return f"host-proof={self.token}"

    @property
    def state(self) -> str:
        if self.approved_at:
            return "In use"
        if self.declined_at:
            return "Declined"
        return "Waiting for approval" if self.proved_at else "Waiting for proof"


class Purpose(models.TextChoices):
    BATCH = "batch"
    CRAWL = "crawl"
    IMPORT = "import"
    SCRAPE = "scrape"
    INDEX_CHECK = "check", "Index check"


class Charge(models.Model):
    """What was paid for one job. Refunds read only this, so later prices change nothing."""

    payer = models.ForeignKey(Account, models.PROTECT, related_name="charges", db_index=False)
    pool = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+", db_index=False)
    key = models.ForeignKey(NamedKey, models.DO_NOTHING, null=True, **UNCHECKED)
    purpose = models.CharField(max_length=10, choices=Purpose)
    unit_price = models.BigIntegerField()
    amount = models.BigIntegerField()
    refunded = models.BigIntegerField(default=0, help_text="All that went back, `released` too.")
    released = models.BigIntegerField(default=0, help_text="The unused remainder of a hold.")
    is_open = models.BooleanField(default=False, help_text="A hold whose remainder is still out.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["payer"], condition=Q(is_open=True), name="open_holds"),
            models.Index(fields=["purpose", "id"], condition=~Q(purpose="batch"), name="holds"),
            models.Index(fields=["key"], condition=Q(key__isnull=False), name="charges_by_key"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(
                    released__gte=0, refunded__gte=F("released"), amount__gte=F("refunded")
                ),
                name="refunds_within_charge",
            )
        ]

    def __str__(self) -> str:
        return f"Charge {self.pk}"

    @property
    def is_empty(self) -> bool:
        """A hold that has a price, and has not been given any credits yet."""
        return self.amount == 0 < self.unit_price


class EntryKind(models.TextChoices):
    ADJUSTMENT = "adjustment"
    ALLOWANCE = "allowance"
    CHARGE = "charge"
    REFUND = "refund"
    RELEASE = "release", "Unused credits returned"
    REBATE = "rebate", "Not indexed, refunded"
    TRIAL = "trial", "Trial credits"
    PURCHASE = "purchase"
    REVERSAL = "reversal", "Payment reversed"
    REINSTATED = "reinstated", "Payment reinstated"
    DEBT = "debt", "Already spent, now owed"
    REPAYMENT = "repayment", "Debt repaid"


class LedgerEntry(models.Model):
    """The database refuses to change or delete one, but for emptying its note."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="entries", db_index=False)
    kind = models.CharField(max_length=10, choices=EntryKind)
    amount = models.BigIntegerField()
    balance_after = models.BigIntegerField()
    charge = models.ForeignKey(Charge, models.PROTECT, null=True, related_name="entries")
    note = models.CharField(max_length=500, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "ledger entries"
        indexes = [
            models.Index(fields=["account", "id"], name="ledger_by_account"),
            models.Index(
                fields=["kind", "id"],
                condition=~Q(kind__in=["charge", "refund"]),
                name="rare_entries",
            ),
            models.Index(fields=["id"], condition=Q(note__gt=""), name="entries_with_notes"),
        ]
        constraints = [
            models.CheckConstraint(condition=Q(balance_after__gte=0), name="never_overdrawn")
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"


class LedgerSummary(models.Model):
    """Sums by month up to one entry, kept by `statements`. Deleting one loses nothing."""

    account = models.OneToOneField(
        Account, models.CASCADE, primary_key=True, related_name="+", db_constraint=False
    )
    last_id = models.BigIntegerField(default=0)
    months = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"Account {self.account_id} up to entry {self.last_id}"


class PoolSummary(models.Model):
    """What each customer spent by month, up to one entry. Kept as a `LedgerSummary` is."""

    reseller = models.OneToOneField(
        Account, models.CASCADE, primary_key=True, related_name="+", db_constraint=False
    )
    last_id = models.BigIntegerField(default=0)
    months = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"Customers of {self.reseller_id} up to entry {self.last_id}"


class FreeUse(models.Model):
    """What a tenant has used of its free allowance."""

    tenant = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    day = models.DateField(help_text="The last on which fetches were counted.")
    fetches = models.BigIntegerField()
    unproved_fetches = models.BigIntegerField(help_text="Those from hosts that it has not proved.")
    kept_bytes = models.BigIntegerField(help_text="Of unpaid rows that are never deleted.")

    def __str__(self) -> str:
        return f"Free use of account {self.tenant_id}"


class Grant(models.Model):
    """Binds a reseller's idempotency key to the allowance that it moved."""

    reseller = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    key = models.CharField(max_length=128)
    entry = models.ForeignKey(LedgerEntry, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reseller", "key"], name="one_grant_a_key")]

    def __str__(self) -> str:
        return self.key


class Activity(models.Model):
    """Who changed money or access: `user`, or else a key, acting from the account `actor`."""

    actor = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    account = models.ForeignKey(Account, models.PROTECT, related_name="activity", db_index=False)
    description = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "activity"
        indexes = [models.Index(fields=["account", "id"], name="activity_by_account")]

    def __str__(self) -> str:
        return self.description

    @property
    def who(self) -> str:
        if self.actor is None:
            return "The service or a command"
        if self.user is None or self.user.name == self.actor.name:
            return self.actor.name
        at_home = self.actor_id == self.account_id
        return self.user.name if at_home else f"{self.user} of {self.actor}"


class Alert(models.Model):
    """Something that the admins should look at. It stays open until its cause has gone."""

    key = models.CharField(max_length=200, editable=False)
    subject = models.CharField(max_length=200)
    message = models.TextField(blank=True)
    path = models.TextField(blank=True, db_default="", help_text="The page on which to act.")
    raised_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField("last seen", null=True, blank=True)
    mailed_at = models.DateTimeField(null=True, blank=True)
    cleared_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["key", "cleared_at"], name="alerts_by_key")]
        constraints = [
            models.UniqueConstraint(
                fields=["key"], condition=Q(cleared_at=None), name="one_open_alert"
            )
        ]

    def __str__(self) -> str:
        return self.subject

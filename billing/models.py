"""Credits are in hundredths, and money is in its currency's smallest unit."""

import uuid

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from accounts.access.visibility import Visibility
from accounts.models import Account
from billing import currencies
from core.jobs.leases import Job


class Priced(models.Model):
    credits = models.BigIntegerField()
    price = models.BigIntegerField(help_text="Before tax.")
    currency = models.CharField(max_length=3)

    class Meta:
        abstract = True

    @property
    def price_in_words(self) -> str:
        return currencies.in_words(self.price, self.currency)


class Pack(Priced):
    """Its figures never change, since owners have agreed to top up at them."""

    name = models.CharField(max_length=50, unique=True)
    on_sale = models.BooleanField(default=True)

    class Meta:
        ordering = ["credits", "id"]

    def __str__(self) -> str:
        return self.name


class Method(models.TextChoices):
    CHECKOUT = "checkout"
    TOP_UP = "top_up", "Automatic top-up"
    OTHER = "other", "Paid another way"


class State(models.TextChoices):
    OPEN = "open", "Awaiting payment"
    PROCESSING = "processing", "Payment on its way"
    PAID = "paid"
    EXPIRED = "expired"
    FAILED = "failed"


UNSETTLED = (State.OPEN, State.PROCESSING)


class Purchase(Priced, Job):
    """It is due whenever Stripe may know something new about it."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="purchases", db_index=False)
    # Names it at Stripe. An id would come again after a restore, or in another installation.
    token = models.UUIDField(default=uuid.uuid4, unique=True)
    method = models.CharField(max_length=10, choices=Method)
    status = models.CharField(max_length=10, choices=State, default=State.OPEN)
    pack = models.ForeignKey(Pack, models.PROTECT, null=True, related_name="purchases")
    saves_card = models.BooleanField(default=False)
    idempotency_key = models.CharField(max_length=128, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    session_id = models.TextField(blank=True)
    payment_id = models.TextField(blank=True, db_index=True, help_text="Stripe's PaymentIntent.")
    invoice_id = models.TextField(blank=True)
    checkout_url = models.TextField(blank=True)
    invoice_url = models.TextField(blank=True)
    total = models.BigIntegerField(default=0, help_text="What was paid, with tax.")
    returned = models.BigIntegerField(default=0, help_text="Of `total`: refunded or disputed.")
    taken_back = models.BigIntegerField(default=0, help_text="The same share of `credits`.")
    net = models.BigIntegerField(default=0, help_text="What we have kept of `price`.")
    created_at = models.DateTimeField(default=timezone.now)
    paid_at = models.DateTimeField(null=True, db_index=True)
    due_at = models.DateTimeField(null=True)

    visibility = Visibility("There is no such purchase.")

    class Meta:
        indexes = [
            models.Index(fields=["account", "id"], name="purchases_by_account"),
            models.Index(
                fields=["due_at"], condition=Q(due_at__isnull=False), name="purchases_due"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "idempotency_key"],
                condition=Q(method="checkout", idempotency_key__gt=""),
                name="one_checkout_a_key",
            ),
            models.UniqueConstraint(
                fields=["idempotency_key"], condition=Q(method="other"), name="one_payment_a_key"
            ),
            models.CheckConstraint(
                condition=Q(taken_back__gte=0, taken_back__lte=F("credits")),
                name="taken_back_within_purchase",
            ),
        ]

    def __str__(self) -> str:
        return f"Purchase {self.pk}"

    @property
    def pay_at(self) -> str:
        return self.checkout_url if self.status == State.OPEN else ""

    @property
    def paid_in_words(self) -> str:
        return currencies.in_words(self.total, self.currency) if self.total else ""

    @classmethod
    def of(cls, pack: Pack, account_id: int, method: Method) -> "Purchase":
        figures = {"credits": pack.credits, "price": pack.price, "currency": pack.currency}
        return cls(account_id=account_id, method=method, pack=pack, **figures)


class Buyer(Job):
    """How an account pays. It is due when its balance may be low. Lock the account first."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    customer_id = models.TextField(blank=True, help_text="At Stripe.")
    card_id = models.TextField(blank=True, help_text="Stripe's name for the card that it keeps.")
    top_up_pack = models.ForeignKey(Pack, models.PROTECT, null=True, related_name="+")
    monthly_limit = models.BigIntegerField(default=0, help_text="In the pack's currency.")
    stopped_because = models.TextField(blank=True, help_text="Why we switched top-ups off.")
    low_balance_mail = models.BooleanField(default=True)
    mail_owed = models.BooleanField(default=False)
    mailed_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True, db_index=True)

    def __str__(self) -> str:
        return f"Buyer {self.account_id}"


class Trial(models.Model):
    """It outlasts its account, so that closing one and signing up again earns nothing."""

    digest = models.CharField(max_length=64, unique=True, help_text="Of the verified address.")
    account = models.OneToOneField(Account, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Trial {self.pk}"


class CatchUp(Job):
    """The one job that reads Stripe's list of events, for those that never reached us."""

    read_until = models.DateTimeField()
    due_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Events until {self.read_until}"

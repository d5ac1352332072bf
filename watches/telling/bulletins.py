"""Each account's hourly turn: yesterday's losses, broken credentials, reports and mail."""

import logging
from datetime import date, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts import activity
from accounts.models import Account
from accounts.people import members
from core import periods
from core.jobs import tasks
from core.jobs.leases import Lease
from core.jobs.purging import ROWS_AT_ONCE, Purge, Steps, in_pieces
from core.jobs.runner import Kind
from providers.models import Credential
from sites import diagnosis, history
from sites.models import Site
from watches.telling import alerts, mails, reports
from watches.telling.models import Alert, Bulletin, Report

logger = logging.getLogger(__name__)

TASK = "watches.tell"
EVERY = timedelta(hours=1)
MAIL_FROM_HOUR = 6  # By then, every account has its alerts for the day before.
LONGEST_CATCH_UP = timedelta(days=31)


def of(account: Account) -> Bulletin:
    return Bulletin.objects.filter(account=account).first() or _new(account)


@transaction.atomic
def set_mail(account: Account, actor: Account, *, daily_mail: bool, monthly_mail: bool) -> None:
    Bulletin.objects.bulk_create([_new(account)], ignore_conflicts=True)
    wanted = {"daily_mail": daily_mail, "monthly_mail": monthly_mail}
    if Bulletin.objects.filter(account=account).exclude(**wanted).update(**wanted):
        daily, monthly = ("on" if value else "off" for value in wanted.values())
        line = f"Switched the daily mail about sites {daily}, and the monthly one {monthly}"
        activity.record(account, line, actor)


def _new(account: Account) -> Bulletin:
    """An agency decides what its clients are mailed, so they start with nothing."""
    is_own = account.reseller_id is None
    return Bulletin(
        account=account,
        daily_mail=is_own,
        monthly_mail=is_own,
        counted_until=timezone.now().date() - timedelta(1),
        reported_until=periods.start("month").date(),
    )


@Purge
def upkeep() -> Steps:
    """Give a turn to accounts that can have news, and to their agencies. Forget what is old."""
    concerned = Q()
    for model in (Site, Credential, Alert):
        owners: QuerySet[Any] = model.objects.values("account")
        agencies = Account.objects.filter(pk__in=owners).values("reseller")
        concerned |= Q(pk__in=owners) | Q(pk__in=agencies)
    new = Account.objects.filter(concerned, ~Exists(Bulletin.objects.filter(pk=OuterRef("pk"))))
    while accounts := list(new[:ROWS_AT_ONCE]):
        Bulletin.objects.bulk_create(map(_new, accounts), ignore_conflicts=True)
        tasks.wake(TASK)
        yield 0
    yield from in_pieces(Alert.objects.filter(created_at__lt=timezone.now() - history.KEPT_FOR))
    yield from in_pieces(Report.objects.filter(month__lt=timezone.now() - reports.KEPT_FOR))


def _take_turn(lease: Lease[Bulletin]) -> None:
    bulletin, now = lease.job, timezone.now()
    _raise_alerts(lease, now.date())
    if bulletin.reported_until < (month := now.date().replace(day=1)):
        sites = Site.objects.filter(account_id=bulletin.pk, created_at__lt=periods.midnight(month))
        with_pages = diagnosis.with_host(sites, "host_id", "pk").filter(Q(host_id__gt=0))
        with lease.transaction(reported_until=month):
            ids = with_pages.values_list("pk", flat=True)
            reports.order(ids, periods.month_before(month), mail_owed=True)
    if now.hour >= MAIL_FROM_HOUR:
        try:
            _mail(lease, now.date())
        except OSError as error:
            logger.warning("A mail about sites was not sent, and will be tried again: %r", error)
    lease.release(now + EVERY)


def _raise_alerts(lease: Lease[Bulletin], today: date) -> None:
    bulletin = lease.job
    first = max(bulletin.counted_until, today - LONGEST_CATCH_UP)
    news = alerts.lost_pages(bulletin.pk, first, today) if first < today else []
    broken = alerts.broken_credentials(bulletin.pk)
    news += [one for pk, one in broken.items() if pk not in bulletin.broken_credentials]
    with lease.transaction(counted_until=today, broken_credentials=list(broken)):
        for one in news:
            alerts.tell(one)


def _mail(lease: Lease[Bulletin], today: date) -> None:
    """What was sent is noted afterwards, so a crash can repeat a mail but not lose one."""
    bulletin, account = lease.job, lease.job.account
    can_mail = settings.MAIL_ENABLED and members.addresses(account)
    if can_mail and bulletin.daily_mail and bulletin.mailed_on != today:
        recent = Alert.objects.filter(created_at__gte=timezone.now() - mails.OLDEST_ALERT)
        own = recent.filter(account=account, mailed=False)
        clients = recent.filter(account__in=account.customers.all(), mailed_to_agency=False)
        if found := list((own | clients).select_related("account").order_by("pk")):
            mails.send_alerts(account, found)
            with lease.transaction(mailed_on=today):
                own.filter(pk__lte=found[-1].pk).update(mailed=True)
                clients.filter(pk__lte=found[-1].pk).update(mailed_to_agency=True)
    owed = Report.objects.filter(site__account=account, mail_owed=True)
    if owed.exists() and not owed.exclude(due_at=None).exists():
        if can_mail and bulletin.monthly_mail:
            mails.send_reports(account, owed)
        with lease.transaction():
            owed.update(mail_owed=False)


TELLING = Kind(
    TASK,
    lambda: Bulletin.objects.filter(account__is_active=True),
    _take_turn,
    threads=4,
    share=1,
    least_lease_seconds=300,
)

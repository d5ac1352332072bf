"""What follows a low balance: a top-up where the owner has asked for them, or else a mail."""

import logging
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from accounts import activity, ledger, mail
from accounts.fronts.front import front_of
from accounts.models import Account
from accounts.people import members
from billing import sale
from billing.models import Buyer
from billing.payments import checkout, schedule, top_ups
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from core.money import format_credits

logger = logging.getLogger(__name__)

MAILS_APART = timedelta(days=1)
MAIL_RETRY_SECONDS = 300
# While top-ups are on. It finds a new month, a paid debt or a raised threshold.
RECHECK_SECONDS = 3600


def notice(account_id: int, **_: Any) -> None:
    """Runs in the transaction that lowered the balance, so it only makes the job due."""
    if sale.is_open():
        schedule.attend_to(account_id, mail_owed=True)


@transaction.atomic
def set_mail(account: Account, wanted: bool, actor: Account | None) -> None:
    ledger.lock_payer(account.pk)
    if top_ups.buyer_of(account.pk).low_balance_mail != wanted:
        schedule.attend_to(account.pk, low_balance_mail=wanted)
        activity.record(
            account, f"Switched the low-balance mail {'on' if wanted else 'off'}", actor
        )


def _attend(lease: Lease[Buyer]) -> None:
    with transaction.atomic():
        payer = ledger.lock_payer(lease.job.pk)
        lease.renew()
        buyer = top_ups.buyer_of(payer.id)
        topping_up = top_ups.start_if_due(buyer, payer)
    lease.renew()  # If top-ups have just been stopped, the job starts afresh.
    if buyer.mail_owed and not topping_up and _wants_mail(buyer):
        try:
            _mail(buyer)
        except OSError as error:
            logger.warning("A low-balance mail was not sent, and will be tried again: %r", error)
            lease.release(MAIL_RETRY_SECONDS)
            return
        Buyer.objects.filter(pk=buyer.pk).update(mailed_at=timezone.now())
    # The mail stays owed during a top-up, which may leave the balance low and the limit reached.
    owed = buyer.mail_owed and topping_up
    lease.release(RECHECK_SECONDS if buyer.top_up_pack else None, mail_owed=owed)


def _wants_mail(buyer: Buyer) -> bool:
    account = buyer.account
    is_low = account.debt or account.balance < account.low_balance_threshold
    is_rested = not buyer.mailed_at or buyer.mailed_at < timezone.now() - MAILS_APART
    can_act = account.is_active and sale.may_buy(account)
    return bool(
        settings.MAIL_ENABLED and buyer.low_balance_mail and is_low and is_rested and can_act
    )


def _mail(buyer: Buyer) -> None:
    account = buyer.account
    ways, front = sale.ways_for(account), front_of(account)
    lines = [
        f"The account {account} has {format_credits(account.balance)} credits left.",
        account.debt and f"It owes {format_credits(account.debt)}, which new credits pay first.",
        buyer.stopped_because and f"Automatic top-ups are off. {buyer.stopped_because}",
        top_ups.obstacle(buyer, account.debt),
        f"To get more, or to stop these mails, open {front.link(checkout.RETURN_PATH)}",
        ways.contact_email and f"Questions go to {ways.contact_email}",
    ]
    body = "\n\n".join(str(line) for line in lines if line) + "\n"
    mail.send(front, members.addresses(account), "Your credits are running low", body)


ATTENDING = Kind(schedule.BUYERS_TASK, Buyer.objects.all, _attend, threads=4, share=1)

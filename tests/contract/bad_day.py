"""Runs inside the tour's installation, and gives an account the news that takes days to come."""

from datetime import timedelta

import time_machine
from django.db import transaction
from django.utils import timezone

from accounts.models import Account
from core.jobs import tasks
from tests.sites.shop import CRAWLED, Shop
from watches import incidents, monitoring
from watches.models import Trouble
from watches.telling import bulletins, reports
from watches.telling.models import Bulletin


@transaction.atomic
def befall(name, origin):
    account, now = Account.objects.get(name=name), timezone.now()
    shop = Shop(account, origin)
    with time_machine.travel(yesterday := now - timedelta(days=1)):
        shop.google_has(shop.urls("hat", 3))
        shop.google_says(shop.urls("hat", 1), CRAWLED)
    (watch := monitoring.of(shop.site)).save()
    incidents.note(watch, Trouble.NOINDEX, "All pages are marked noindex.", 3)
    incidents.note(watch, Trouble.NOINDEX, "")
    incidents.note(watch, Trouble.JUMP, "150 pages were new.", 150)
    reports.order([shop.site.pk], reports.months()[2])
    bulletins.set_mail(account, account, daily_mail=False, monthly_mail=False)
    Bulletin.objects.filter(account=account).update(counted_until=yesterday, due_at=now)
    tasks.wake(bulletins.TASK)

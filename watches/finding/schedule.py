"""When a page is looked at next. Monitoring keeps that on the page, and a watch on its own row."""

from datetime import UTC, datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from core.jobs.leases import Lease
from sites import counts
from sites.models import Page
from sites.verdicts import Cause, Verdict
from watches.models import Stage, Watch, WatchedUrl
from watches.queue import news

# As due times, these go before all scheduled ones. Monitoring downloads such a page whole.
URGENT = datetime.fromtimestamp(1, UTC)
FIRST = datetime.fromtimestamp(2, UTC)  # What the look finds is the page as it always was.
EARLY = datetime.fromtimestamp(3, UTC)  # Before the scheduled ones too, but an ordinary look.
# From here on, a watch's first looks that are never due: they are taken when fetches are to spare.
SPARE = datetime(5000, 1, 1, tzinfo=UTC)
UNDATED = timedelta(hours=20)  # Under a day, so that a daily round finds all its pages due.
SOONEST = timedelta(minutes=5)
RARELY = timedelta(days=7)
DAY_SECONDS = 86400
LAST_TIME_ZONE = timedelta(hours=12)
AT_ONCE = 5000


def planned(watch: Watch) -> QuerySet[Page] | QuerySet[WatchedUrl]:
    if watch.site is None:
        return WatchedUrl.objects.filter(watch=watch, look_at__isnull=False)
    return Page.objects.filter(host=watch.host_id, look_at__isnull=False)


def sooner(look_at: datetime | None) -> datetime:
    """A page that is due keeps its place, so that dates which move all the time starve none."""
    now = timezone.now().replace(microsecond=0)
    return look_at if look_at and FIRST < look_at <= now else now


def last_spare() -> datetime:
    return SPARE + timedelta(seconds=int(timezone.now().timestamp()))


def for_site(watch: Watch, *, is_gone: bool) -> datetime:
    gap = timedelta(minutes=watch.interval_minutes) * 0.8
    return timezone.now() + (max(gap, RARELY) if is_gone else gap)


def for_watch(entry: WatchedUrl, page: Page, verdict: Verdict) -> datetime | None:
    """A date is trusted to tell of the next change, but not of a page's becoming indexable."""
    now = timezone.now()
    if entry.waiting_since and entry.stage == Stage.LEFT_OUT:
        return now + min(max(now - entry.waiting_since, SOONEST), RARELY)
    if entry.waiting and entry.stage == Stage.WITHDRAWN:
        return None
    if (
        not entry.dated
        or news.failed_for_now(page)
        or (verdict.cause == Cause.BROKEN and not page.gone)
    ):
        return now + UNDATED
    # A date without a time cannot tell of a second change on the same day.
    if (entry.current_until + 1) % DAY_SECONDS == 0 and entry.current_until > 0:
        day_ends = datetime.fromtimestamp(entry.current_until + 1, UTC) + LAST_TIME_ZONE
        if now < day_ends:
            return min(day_ends, now + RARELY)
    return now + RARELY if verdict.holds_back else None


def bring_forward(lease: Lease[Watch], to: datetime, most: int) -> None:
    """Make up to so many pages due, those first that are next in turn."""
    watch = lease.job
    later = planned(watch).filter(look_at__gt=to, look_at__lt=SPARE)
    while most > 0:
        with lease.transaction():
            if watch.site:
                counts.lock_hosts(watch.account_id, [watch.site.host])
            some = later.order_by("look_at").values_list("pk", flat=True)[: min(most, AT_ONCE)]
            if not (count := later.model.objects.filter(pk__in=some).update(look_at=to)):
                return
        most -= count

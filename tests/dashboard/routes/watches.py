from django.utils import timezone

from tests.dashboard.walk import HOSTILE, OWNER, PRIVATE, SIGNED_IN, Route
from watches.models import Outcome, Waiting, Watch, WatchedUrl

# Never fetched: a furnished watch is not due.
ADDRESS = f"http://shop.example.com/{PRIVATE}.xml"
FORM = {"interval_minutes": 60, "spending_cap": "10", "cap_period": "day"}
ROUTES = [
    Route("watches", SIGNED_IN),
    Route("watches", SIGNED_IN, query="show=failing&q=shop"),
    Route("watch-add", SIGNED_IN),
    Route("watch-add", SIGNED_IN, post={**FORM, "url": "http://shop.example.com/s.xml"}),
    Route("import-sitemap", SIGNED_IN),
    Route("import-sitemap", SIGNED_IN, post={"url": "http://shop.example.com/s.xml"}),
    Route("watch", OWNER),
    Route("watch-edit", OWNER),
    Route("watch-edit", OWNER, post=FORM),
    Route("watch-held", OWNER),
    *(
        Route(f"watch-{name}", OWNER, post={})
        for name in ("check", "pause", "resume", "dismiss", "delete")
    ),
]


def furnish(account):
    now = timezone.now()
    watch = Watch.objects.create(
        account=account,
        url=ADDRESS,
        name=HOSTILE,
        known=1,
        held=1,
        held_reason=HOSTILE,
        error=HOSTILE,
        failing_since=now,
    )
    watch.rounds.create(status=Outcome.PARTIAL, new=1, error=HOSTILE, warnings=[f"{HOSTILE}!"])
    WatchedUrl.objects.create(
        watch=watch,
        url_hash=1,
        current_until=0,
        waiting=Waiting.NEW,
        waiting_since=now,
        url=ADDRESS,
    )
    return {"watch_id": watch.pk}

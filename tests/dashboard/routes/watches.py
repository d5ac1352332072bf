from django.utils import timezone

from sites.models import Site
from tests.dashboard.walk import HOSTILE, OWNER, PRIVATE, SIGNED_IN, Route
from tests.support.stores import free_port
from watches.models import Outcome, Stage, Trouble, Waiting, Watch, WatchedUrl
from watches.queue import entries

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
    Route("watch-left-out", OWNER),
    Route("site-monitoring", OWNER),
    Route("site-monitoring", OWNER, post={"interval_minutes": 1440, "fetch_budget": 10}),
    Route("autopilot", OWNER),
    Route("autopilot-held", OWNER),
    Route("autopilot", OWNER, post={"budget": "10", "budget_period": "day"}),
    *(Route(f"autopilot-{name}", OWNER, post={}) for name in ("release", "drop", "dismiss")),
    *(Route(f"site-monitoring-{name}", OWNER, post={}) for name in ("check", "on", "off")),
    *(
        Route(f"watch-{name}", OWNER, post={})
        for name in ("release", "drop", "check", "pause", "resume", "dismiss", "delete")
    ),
]


def furnish(account):
    host = f"monitored.{PRIVATE}.example.com"
    origin = f"http://{host}:{free_port()}"
    site = Site.objects.create(
        account=account, host=host, origin=origin, verified=True, monitor=True
    )
    monitoring = _holding(account, site)
    monitoring.incidents.create(kind=Trouble.SITEMAP, message=HOSTILE)
    return {"watch_id": _holding(account).pk, "site_id": site.pk}


def _holding(account, site=None):
    now = timezone.now()
    watch = Watch.objects.create(
        account=account,
        site=site,
        url=ADDRESS,
        name=HOSTILE,
        known=1,
        held=1,
        held_bytes=len(ADDRESS),
        held_reason=HOSTILE,
        error=HOSTILE,
        failing_since=now,
    )
    watch.rounds.create(status=Outcome.PARTIAL, new=1, error=HOSTILE, warnings=[f"{HOSTILE}!"])
    WatchedUrl.objects.create(
        watch=watch,
        url_hash=entries.url_hash(ADDRESS),
        stage=Stage.ASKING,
        current_until=0,
        waiting=Waiting.NEW,
        waiting_since=now,
        url=ADDRESS,
    )
    watch.incidents.create(kind=Trouble.JUMP, message=HOSTILE, pages=1)
    return watch

"""Drives a release through its commands and API, and kills it with every kind of work open."""

import json
import subprocess
import sys
from contextlib import chdir, contextmanager

from tests.stored_data.under_way.customer import Customer
from tests.stored_data.under_way.world import ENDPOINT, ORIGIN, PROVIDER_KEY, urls
from tests.support.service import Service, environment
from tests.support.stores import wait_until

CREDITS = 500
PROVIDERS = {"speedyindex": {"api_key": PROVIDER_KEY}, "indexnow": {}}
OPTIONS = {
    "rate_limit_per_minute": 100_000,
    "lease_seconds": 20,
    "retry_seconds": 0.2,
    "poll_seconds": 0.2,
    "queue_limit_seconds": 30 * 86400,
}
# An editable installation would lend the release any of today's modules that it lacks.
ONLY_THE_RELEASE = """
import runpy, sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder)]
runpy.run_path("manage.py", run_name="__main__")
"""


class Release:
    def __init__(self, checkout, stores):
        self.checkout, self.stores = checkout, stores
        self.program = [sys.executable, "-c", ONLY_THE_RELEASE]

    def run(self, *arguments):
        command = [*self.program, *map(str, arguments)]
        return subprocess.check_output(command, env=environment(self.stores), cwd=self.checkout)

    @contextmanager
    def until_killed(self, key, *arguments):
        with chdir(self.checkout):
            service = Service(*arguments, stores=self.stores, program=self.program)
        try:
            yield Customer(service, key)
        finally:
            service.crash()
            service.log.unlink()


def leave_work(release, world):
    """Return what the release that takes over needs to know."""
    for name, value in OPTIONS.items():
        release.run("set_option", name, value)
    release.run("create_account", "agency", "--role", "reseller", "--credits", CREDITS)
    shop = json.loads(
        release.run("create_account", "shop", "--reseller", "agency", "--credits", CREDITS)
    )
    for kind, config in PROVIDERS.items():
        release.run("add_provider", kind, "--config", json.dumps({"endpoint": ENDPOINT, **config}))
    world.publish_key(shop["indexnow_key"])
    with release.until_killed(shop["api_key"]) as customer:
        paths = _start_watches_and_drips(customer)
        paths["import"] = _preview_import(customer)
        paths["crawl"] = _get_stuck(customer, world)
    with release.until_killed(shop["api_key"], "--only", "web") as customer:
        customer.post("submissions", urls=urls("queued"))
        assert customer.post(f"{paths['import']}/confirm")["status"] == "QUEUEING"
    world.stalling = world.paid.working = False
    world.go_on.set()
    keys = {name: shop[name] for name in ("api_key", "indexnow_key")}
    return keys | {"paths": paths, "billed": list(world.paid.jobs)}


def _start_watches_and_drips(customer):
    watch = customer.post("watches", url=f"{ORIGIN}/baseline.xml")
    capped = customer.post(
        "watches", url=f"{ORIGIN}/capped.xml", submit_existing=True, spending_cap=1
    )
    customer.post("submissions", urls=urls("finished"))
    customer.post("submissions", urls=urls("two-day-drip"), spread_days=2)
    drip = customer.post("submissions", urls=urls("long-drip"), spread_days=30)
    paths = {
        "watch": f"watches/{watch['id']}",
        "capped": f"watches/{capped['id']}",
        "long-drip": f"batches/{drip['batch_id']}",
    }
    # Two finished URLs, the drips' first shares of two and one, and one within the cap.
    wait_until(lambda: len(customer.with_status("SUCCESS")) == 6, what="the first deliveries")
    wait_until(lambda: customer.get(f"{paths['watch']}/rounds")["rounds"][0]["ended_at"])
    return paths


def _preview_import(customer):
    text = {"data": "\n".join(urls("imported")), "headers": {"Content-Type": "text/plain"}}
    path = f"imports/{customer.call('POST', 'imports?filename=a.txt', **text)['id']}"
    wait_until(lambda: customer.get(path)["status"] == "READY", what="the preview")
    return path


def _get_stuck(customer, world):
    """Return the crawl's path."""
    world.stalling = world.paid.working = True
    customer.post("submissions", urls=urls("at-the-provider"))
    wait_until(lambda: customer.with_status("PROCESSING") == set(urls("at-the-provider")))
    customer.post("submissions", urls=urls("being-checked"), check_pages=True)
    wait_until(lambda: "being-checked" in world.stalled, what="the page check")
    crawl = f"/v1/crawls/{customer.post('/v1/crawls', url=f'{ORIGIN}/')['crawl_id']}"
    wait_until(lambda: "crawled" in world.stalled, what="the crawl")
    world.paid.after_next(lambda _: world.stall("being-sent"))
    customer.post("submissions", urls=urls("being-sent"))
    wait_until(lambda: "being-sent" in world.stalled, what="the provider to bill")
    return crawl

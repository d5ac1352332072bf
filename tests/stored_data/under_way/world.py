"""A customer's site, a paid provider and IndexNow. Stored URLs name their port, so it is fixed."""

import threading
from contextlib import suppress

from tests.support.providers.indexnow import IndexNowEngine
from tests.support.providers.paid import SpeedyIndexService
from tests.support.sitemaps.site import Site
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import wait_until

PORT = 18473  # Below those that the system hands out.
ORIGIN = f"http://shop.example.com:{PORT}"
ENDPOINT = f"http://127.0.0.1:{PORT}"
PROVIDER_KEY = "key-of-the-stored-provider"
# The paths of each kind of work, by the state in which the release leaves it.
PATHS = {
    kind: [f"/{kind}/{number}" for number in range(count)]
    for kind, count in {
        "finished": 2,
        "at-the-provider": 3,
        "being-sent": 3,
        "being-checked": 2,
        "queued": 3,
        "two-day-drip": 4,
        "long-drip": 30,
        "imported": 5,
        "crawled": 4,
        "baseline": 2,
        "held-by-a-cap": 3,
        "published-later": 1,
    }.items()
}


def urls(*kinds):
    return [ORIGIN + path for kind in kinds for path in PATHS[kind]]


class World:
    """While `stalling` is set, most pages that are asked for do not answer."""

    def __init__(self):
        self.site, self.paid, self.engine = Site(), SpeedyIndexService(), IndexNowEngine()
        self.paid.api_key = PROVIDER_KEY
        self.stalling, self.go_on = False, threading.Event()
        self.stalled = set()
        self.front = wait_until(self._listen, 300, f"port {PORT} to be free")
        self.site.port = PORT
        links = "".join(f'<a href="{path}">{path}</a>' for path in PATHS["crawled"])
        watched = [*PATHS["baseline"], *PATHS["held-by-a-cap"], *PATHS["published-later"]]
        for path in ("/", *PATHS["crawled"], *PATHS["being-checked"], *watched):
            page = f"<title>{path}</title><p>All about {path}.</p>{links}"
            self.site[path] = Answer(200, page, {"Content-Type": "text/html"})
        self.site.lists("/baseline.xml", *PATHS["baseline"])
        self.site.lists("/capped.xml", *PATHS["held-by-a-cap"])

    def publish_key(self, key):
        self.site[f"/{key}.txt"] = key

    def has_billed(self, jobs):
        for job in jobs:
            self.paid.bill(job["name"], job["urls"])

    def stall(self, name):
        self.stalled.add(name)
        self.go_on.wait()

    def _listen(self):
        with suppress(OSError):
            return StandIn(self._answer, PORT)
        return None

    def _answer(self, call):
        if call.host == "127.0.0.1":
            return (self.engine if call.path == "/indexnow" else self.paid).answer(call)
        if self.stalling and call.path in (*PATHS["crawled"][1:], *PATHS["being-checked"]):
            return self.stall(call.path.split("/")[1])
        return self.site.answer(call)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.go_on.set()
        for server in (self.front, self.site, self.paid, self.engine):
            server.close()

"""Every documented operation, as a program would use it. Add new steps at a chapter's end."""

from datetime import UTC, datetime, timedelta

from standardwebhooks import Webhook

from tests.contract.recorder import Recorder
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

HTML = {"Content-Type": "text/html; charset=utf-8"}
LATER = {"start_at": f"{datetime.now(UTC) + timedelta(30):%Y-%m-%dT%H:%M:%SZ}"}
SENDING = ("status", "attempts", "next_attempt_at")
READING = ("status", "entries", "accepted", "invalid", "repeated", "credit_cost", "expires_at")
READING += ("columns", "reasons", "sample", "warnings", "under_way", "unchecked")
QUEUEING = ("status", "progress", "refunded", "ended_at")
CHECKING = ("checking", "checked_at", "next_check_at")
LOOKING = ("state", "followed", "checked_at", "linked_at")


def take(installation):
    """Return the OpenAPI document, and the answers by step."""
    tour = Tour(installation)
    for chapter in (
        tour.webhooks,
        tour.submissions,
        tour.batch_control,
        tour.imports,
        tour.watches,
        tour.crawls,
        tour.reports,
        tour.sites,
        tour.resellers,
        tour.removals,
        tour.additions,
        tour.free_allowance,
        tour.scrape,
        tour.named_keys,
        tour.payments,
        tour.backlinks,
        tour.monitoring,
        tour.alerts,
        tour.refusals,
    ):
        chapter()
    return tour.document, tour.answers


class Tour(Recorder):
    def __init__(self, installation):
        super().__init__(installation)
        self.installation, self.site = installation, installation.site

    def at(self, path):
        return self.site.origin() + path

    def publish(self, path, *pages, host=None):
        origin = self.site.origin(host) if host else self.site.origin()
        entries = "".join(f"<url><loc>{origin}{page}</loc></url>" for page in pages)
        self.site.pages[path] = Answer(200, f"<urlset>{entries}</urlset>")
        return origin + path

    def event(self, kind, path="/in"):
        """Record the first webhook call of this kind, which must be signed."""
        calls = self.installation.receiver.calls
        wanted = (kind, path)
        call = wait_until(
            lambda: next((c for c in calls if (c.json["type"], c.path) == wanted), None), 60, kind
        )
        self.note(f"EVENT {kind}", Webhook(self.secret).verify(call.body, call.headers))

    def lists(self, route, **request):
        self.ask(route, **request)
        self.ask(route, "csv", format="csv", **request)

    def batches_end(self):
        self.wait("GET batches", lambda data: not any(one["pending"] for one in data["batches"]))

    def webhooks(self):
        self.who = "shop"
        hook = {"url": f"{self.installation.receiver.origin('hooks.example.com')}/in"}
        self.ask("POST webhooks", "unknown event", hook | {"events": ["nothing"]})
        self.ids["endpoint_id"] = self.ask("POST webhooks", "", hook)["id"]
        self.ask("PATCH webhooks/{endpoint_id}", "", {"description": "Orders"})
        self.ask("PATCH webhooks/{endpoint_id}", "unknown field", {"colour": "red"})
        self.secret = self.ask("POST webhooks/{endpoint_id}/rotate-secret")["secret"]
        self.ask("GET webhooks/{endpoint_id}")
        self.lists("GET webhooks")
        self.ids["message_id"] = self.ask("POST webhooks/{endpoint_id}/test", varies=SENDING)["id"]
        self.event("webhook.test")
        log = "GET webhooks/{endpoint_id}/messages"
        self.wait(log, lambda data: data["messages"][0]["status"] != "PENDING")
        self.lists(log)
        self.ask("POST webhooks/{endpoint_id}/messages/{message_id}/resend", varies=SENDING)
        self.ask("PUT webhooks/settings", "", {"low_balance_threshold": 99})
        self.ask("GET webhooks/settings")

    def submissions(self):
        submit, good = "POST submissions", self.at("/a")
        order = {"urls": [good, self.at("/fail"), f"{good}#top", "nonsense", " "]}
        self.ask("GET balance")
        self.ask(submit, "dry run", order | {"dry_run": True, "spread_days": 2})
        self.ask(submit, "over max_cost", order | {"max_cost": 1})
        receipt = self.ask(submit, "", order, key="first")
        self.ids |= {"batch_id": receipt["batch_id"], "submission_id": receipt["submission_ids"][1]}
        self.event("batch.ended")
        self.event("balance.low")
        self.ask(submit, "replay", order, key="first")
        self.ask(submit, "key reused", {"urls": [good]}, key="first")
        self.ask(submit, "malformed key", order, key="no spaces")
        self.ask(submit, "only duplicates", {"urls": [good, "nonsense"]})
        self.ask(submit, "no array", {"urls": good})
        self.ask(submit, "too many", {"urls": [good] * 1001})
        self.ask(submit, "too many nulls", {"urls": [None] * 1001})
        self.ask(submit, "too large", data=b" " * (4 * 2**20 + 1))
        self.ask(submit, "no credits", order, who="broke")
        self.ask(submit, "no provider", order, who="owner")
        self.ask(submit, "misspelt field", order | {"dryRun": True})
        self.ask(submit, "unknown field", order | {"colour": "red", "dry_run": True})
        self.ask(submit, "another account", order | {"account_id": 999_999, "dry_run": True})
        self.ask(submit, "type", order | {"type": "URL_DELETED", "dry_run": True})
        for route in ("GET submissions", "GET batches/{batch_id}/submissions"):
            self.lists(route)
            self.ask(route, "details", include="details")
            self.ask(route, "second page", page=2, per_page=1, colour="red")
        for route in ("GET submissions/{submission_id}", "GET batches/{batch_id}"):
            self.ask(route)
            self.ask(route, "details", include="details")
            self.ask(route, "a customer's", who="agency")
            self.ask(route, "a stranger's", who="broke")
        self.ask("GET submissions", "failed", status="failed")
        self.ask("GET submissions", "ndjson", format="ndjson")
        self.ask("GET submissions", "unknown status", status="lost")

    def batch_control(self):
        resubmit = "POST batches/{batch_id}/resubmit"
        self.ask(resubmit, "dry run", {"dry_run": True})
        self.ask(resubmit, "by the reseller", {}, who="agency")
        self.ask(resubmit, "", {})
        self.batches_end()
        self.ask(resubmit, "again", {})
        order = {"urls": [self.at("/b"), self.at("/c")], "name": "a;=1+1", "per_day": 1, **LATER}
        receipt = self.ask("POST submissions", "scheduled", order)
        later = {"batch_id": receipt["batch_id"]}
        self.ask("GET batches/{batch_id}/submissions", "waiting", about=later, include="details")
        self.ask("PATCH batches/{batch_id}", "", {"name": "=Café 春;=1"}, about=later)
        self.ask("PATCH batches/{batch_id}", "both paces", {"per_day": 1, "spread_days": 2})
        self.ask("POST batches/{batch_id}/cancel", about=later)
        self.ask("POST batches/{batch_id}/cancel", "again", about=later)

    def imports(self):
        one, upload = "GET imports/{import_id}", "POST imports"
        file = f"From,To\n{self.at('/i')},{self.at('/j')}\n{self.at('/k')},{self.at('/fail/l')}\n"
        request = {"data": file, "filename": "links.csv", "key": "links"}
        self.ids["import_id"] = self.ask(upload, varies=READING, **request)["id"]
        self.wait(one, lambda job: job["status"] == "NEEDS_COLUMNS")
        self.ask(upload, "replay", **request)
        self.ask(upload, "key reused", data=self.at("/m"), key="links")
        self.ask(upload, "empty")
        self.ask("POST imports/{import_id}/confirm", "too early", {})
        self.ask("POST imports/{import_id}/columns", "", {"columns": ["To"]}, varies=READING)
        self.wait(one, lambda job: job["status"] == "READY")
        self.ask(one, "ready")
        self.ask("POST imports/{import_id}/review", "", {"keep_unindexable": False})
        self.ask("POST imports/{import_id}/confirm", "over max_cost", {"max_cost": 1})
        self.ask("POST imports/{import_id}/confirm", "", {}, varies=QUEUEING)
        self.event("import.ended")
        self.ask(one)
        self.lists("GET imports/{import_id}/batches")
        sitemap = {"url": self.publish("/sitemap.xml", "/s")}
        other = {"import_id": self.ask("POST imports/sitemap", "", sitemap, varies=READING)["id"]}
        self.wait(one, lambda job: job["status"] == "READY", about=other)
        self.ask("POST imports/{import_id}/cancel", about=other)
        self.lists("GET imports")

    def watches(self):
        one = "GET watches/{watch_id}"
        for path in ("/n1", "/n2"):
            self.site.pages[path] = Answer(200, f"<title>News</title><p>All about {path}.", HTML)
        watch = {"url": self.publish("/news.xml", "/n1", "/n2"), "name": "News"}
        watch |= {"submit_existing": True, "spending_cap": 1.25}
        self.ids["watch_id"] = self.ask("POST watches", "", watch, varies=CHECKING)["id"]
        self.wait(one, lambda watch: watch["checked_at"] and not watch["checking"])
        self.batches_end()
        self.ask("POST watches", "again", watch)
        self.ask(one)
        self.lists("GET watches")
        self.ask("GET watches/{watch_id}/rounds")
        self.ask("GET watches/{watch_id}/rounds", "csv", format="csv")
        self.lists("GET watches/{watch_id}/held")
        self.ask("DELETE watches/{watch_id}/held")
        self.wait(one, lambda watch: not watch["checking"])
        self.ask(
            "POST watches/{watch_id}/rounds", "", {"max_cost": 0, "dry_run": True}, key="deploy"
        )
        self.wait(one, lambda watch: not watch["checking"])
        self.ask("PATCH watches/{watch_id}", "", {"paused": True})
        self.ask("POST watches/{watch_id}/check", "paused")
        gone = {"url": self.at("/gone.xml")}
        failing = {"watch_id": self.send("POST watches", gone).json()["data"]["id"]}
        self.event("watch.failed")
        self.wait(one, lambda watch: not watch["checking"], about=failing)
        self.ask("POST watches/{watch_id}/check", about=failing, varies=CHECKING)

    def crawls(self):
        start, one = "POST /v1/crawls", "/v1/crawls/{crawl_id}"
        self.site.pages["/"] = Answer(200, '<title>Home</title><a href="/found">Found</a>', HTML)
        self.site.pages["/found"] = Answer(200, "<title>Grüße</title><p>We are open.", HTML)
        crawl = {"url": self.at("/"), "output_format": "html", "depth": 2}
        self.ids["crawl_id"] = self.ask(start, "", crawl, key="site")["crawl_id"]
        self.event("crawl.ended")
        self.ask(start, "replay", crawl, key="site")
        self.ask(start, "key reused", crawl | {"depth": 1}, key="site")
        self.ask(start, "unknown field", crawl | {"colour": "red"})
        self.ask(start, "bad depth", crawl | {"depth": 0})
        self.ask(start, "bad start", {"url": "nonsense"})
        self.ask(start, "no credits", crawl, who="broke")
        self.ids["content_id"] = self.ask(f"GET {one}")["results"][-1]["content_url"].split("/")[-1]
        self.ask(f"GET {one}", "details", include="details")
        self.ask(f"GET {one}", "bad cursor", cursor="x")
        self.ask("GET /v1/crawls")
        self.ask(f"GET {one}/download")
        self.ask(f"GET {one}/contents/{{content_id}}")
        self.ask(f"GET {one}/contents/{{content_id}}", "unknown page", about={"content_id": "p_99"})
        self.ask(f"POST {one}/stop")
        self.ask(f"POST {one}/submit", "dry run", {"dry_run": True})
        self.ask(f"POST {one}/submit", "over max_cost", {"max_cost": 0})
        self.ask(f"POST {one}/submit", "", {})
        self.ask(f"POST {one}/submit", "replay", {})
        self.batches_end()

    def scrape(self):
        one_page = {"url": self.at("/found"), "main_content": True}
        self.ask("POST /v1/scrape", "", one_page)
        self.ask("POST /v1/scrape", "no credits", one_page, who="broke")

    def reports(self):
        self.ids["month"] = f"{datetime.now(UTC):%Y-%m}"
        self.ask("GET batches/states", ids=f"{self.ids['batch_id']},999999")
        self.ask("GET batches/states", "no ids")
        self.lists("GET batches", name="café")
        self.ask("GET batches", "first page", limit=1, status="partial")
        self.ask("GET batches", "bad cursor", cursor="x")
        self.ask("GET batches", "a stranger's", account_id=999_999)
        self.lists("GET submissions/search", status="cancelled", host="shop.example.com")
        self.ask("GET submissions/search", "unknown filter", index_status="indexed", text="/c")
        self.lists("GET ledger", kind="refund")
        self.ask("GET ledger", "the pool's", who="agency", kind="charge", limit=1)
        self.lists("GET statements/{month}", who="agency")
        self.lists("GET usage", who="agency", group_by="account,host")
        self.ask("GET usage", "bad group", group_by="colour")

    def sites(self):
        self.who, google = "owner", self.installation.google
        page = self.at("/jobs/1")
        google.index[page] = {"verdict": "PASS", "coverageState": "Submitted and indexed"}
        credential = {"kind": "google", "name": "Search Console", "secret": google.key_file()}
        self.ask("POST credentials", "bad secret", credential | {"secret": "nonsense"})
        self.ids["credential_id"] = self.ask("POST credentials", "", credential)["id"]
        self.ask("PATCH credentials/{credential_id}", "", {"daily_quota": 150})
        self.ask("POST credentials/{credential_id}/test")
        self.ask("GET credentials/{credential_id}")
        self.lists("GET credentials")
        checking = ("checked_at", "key_file_state", "fixes")
        self.ids["site_id"] = self.ask("POST sites", "", {"url": self.at("")}, varies=checking)[
            "id"
        ]
        self.wait("GET sites/{site_id}", lambda site: site["checked_at"])
        self.ask("POST sites", "no address", {"url": "not a site"})
        self.ask("PATCH sites/{site_id}", "", {"marked_paths": ["/jobs/"]}, varies=checking)
        self.ask("POST sites/{site_id}/check")
        pages = {"urls": [page, "https://other.example.com/"]}
        self.ask("POST index-checks", "", pages)
        self.wait("GET sites/{site_id}", lambda site: site["index"]["indexed"])
        self.ask("POST index-status", "", pages)
        self.ask("POST index-status", "no URL", {"urls": ["nonsense"]})
        self.ask("GET sites/{site_id}")
        self.lists("GET sites")
        self.lists("GET sites/{site_id}/pages")
        self.ask("GET sites/{site_id}/index-history", days=1)

    def resellers(self):
        self.who, one = "agency", "customers/{customer_id}"
        customer = {"name": "Oak & Ash", "email": "oak@example.com", "allowance": 10}
        self.ids["customer_id"] = self.ask("POST customers", "", customer)["id"]
        self.ask("POST customers", "name taken", customer)
        self.ask("GET customers", "not a reseller", who="shop")
        grant = f"POST {one}/allowance"
        self.ask(grant, "", {"amount": 2.5, "note": "March"}, key="march")
        self.ask(grant, "replay", {"amount": 2.5, "note": "March"}, key="march")
        self.ask(grant, "key reused", {"amount": 3}, key="march")
        self.ask(grant, "no key", {"amount": 3})
        self.ask(f"POST {one}/key", "", {})
        self.ask(f"POST {one}/key", "has one", {})
        self.ask(f"PATCH {one}", "", {"api_access": False})
        self.ask(f"GET {one}")
        self.lists("GET customers", name="oak")
        self.ask("GET pool")

    def removals(self):
        self.ask("DELETE customers/{customer_id}/key", who="agency")
        self.ask("DELETE sites/{site_id}", who="owner")
        fresh = ("indexnow_key", "key_file_url", "checked_at", "key_file_state", "fixes", "engines")
        again = self.ask("POST sites", "again", {"url": self.at("")}, who="owner", varies=fresh)
        self.ids["site_id"] = again["id"]
        self.ask("POST sites/{site_id}/new-key", who="owner", varies=fresh)
        self.ask("DELETE credentials/{credential_id}", who="owner")
        self.ask("DELETE watches/{watch_id}", who="shop")
        self.ask("DELETE webhooks/{endpoint_id}", who="shop", varies=("last_attempt_at",))

    def additions(self):
        """What the first release lacks, so that the rest of the tour can be taken there too."""
        submit = "POST customers/{customer_id}/submissions"
        if not self.offers(submit):
            return
        self.who = "lender"
        customer = self.send("POST customers", {"name": "Elm", "allowance": 10}).json()["data"]
        self.ids["customer_id"] = customer["id"]
        key = {"kind": "google", "secret": self.installation.google.key_file()}
        self.ids["credential_id"] = self.send("POST credentials", key).json()["data"]["id"]
        sites = [{"host": "shop.example.com", "customer_id": customer["id"]}]
        loans = {"credential_id": self.ids["credential_id"], "sites": sites}
        (loan,) = self.ask("POST loans", "", loans)["loans"]
        self.lists("GET loans")
        self.ask("POST credentials/{credential_id}/replace-copies")
        order = {"urls": [self.at("/for-elm")], **LATER}
        self.ask(submit, "unknown engine", order | {"engines": ["altavista"]})
        self.ask(submit, "engine out of reach", order | {"engines": ["Yandex"]})
        self.ask(submit, "", order)
        self.ask("POST loans/take-back", "", {"ids": [loan["id"]]})

    def free_allowance(self):
        self.who = "shop"
        self.ask("GET free-allowance", varies=("used", "used_bytes", "stores"))
        self.ask("GET prices")
        self.ask("GET balance", "details", include="details", varies=("balance", "set_aside"))

    def named_keys(self):
        if not self.offers("POST keys"):
            return
        self.who = "shop"
        terms = {"name": "CMS", "hosts": ["shop.example.com"], "spending_cap": 1}
        made = self.ask("POST keys", "", terms | {"cap_period": "total"}, varies=("hint",))
        self.ids["key_id"], self.keys["cms"], self.who = made["id"], made["api_key"], "cms"
        urls = [self.at("/by-key/1"), self.at("/by-key/2")]
        self.ask("POST submissions", "over a key's cap", {"urls": urls})
        self.ask("POST submissions", "off a key's hosts", {"urls": ["https://example.org/"]})
        self.ask("GET keys", "by a named key")
        self.who = "shop"
        self.ask(
            "PATCH keys/{key_id}", "", {"expires_at": "2100-01-01T00:00:00Z"}, varies=("hint",)
        )
        for route in ("GET keys", "GET keys/{key_id}", "DELETE keys/{key_id}"):
            self.ask(route, varies=("hint",))

    def payments(self):
        self.who, stripe = "payer", self.installation.stripe
        self.installation.run(["add_pack", "starter", "--credits=1000", "--price=19.00"])
        self.ask("GET packs")
        order, links = {"pack": "starter", "save_card": True}, ("checkout_url", "invoice_url")
        purchase = self.ask("POST purchases", "", order, key="first", varies=links)
        self.ids["purchase_id"] = purchase["id"]
        self.ask("POST purchases", "replay", order, key="first", varies=links)
        self.ask("POST purchases", "unknown pack", {"pack": "tea"})
        self.ask("POST purchases", "sandbox", order, who="broke")
        stripe.pay(purchase["checkout_url"])
        body, headers = stripe.signed(stripe.events[-1])
        self.session.post(f"{self.url}/billing/stripe", body, headers=headers, timeout=60)
        self.wait("GET purchases/{purchase_id}", lambda data: data["status"] == "paid")
        self.ask("GET purchases/{purchase_id}", varies=links)
        self.ask("GET purchases/{purchase_id}/invoice", varies=links)
        self.lists("GET purchases", varies=links)
        self.ask("PUT billing/top-up", "", {"pack": "starter", "monthly_limit": "40.00"})
        self.ask("PATCH billing", "", {"low_balance_mail": False})
        self.ask("GET billing")
        self.ask("DELETE billing/top-up")
        self.ask("DELETE billing/card")
        paid = {"account_id": purchase["account_id"], "amount": 500, "price": "9.50"}
        self.ask("POST operator/credits", "", paid, who="operator", key="invoice-1")
        self.ask("POST operator/credits", "no admin", paid, key="invoice-2")

    def backlinks(self):
        if not self.offers("POST backlinks"):
            return
        self.who = "shop"
        self.ask("GET batches/{batch_id}/index")
        links = {"urls": [self.at("/")], "target": self.at("/found")}
        self.ask("POST backlinks", "bad target", links | {"target": "not a page"})
        (link,) = self.ask("POST backlinks", "", links, varies=LOOKING)["backlinks"]
        self.ids["backlink_id"] = link["id"]
        self.wait("GET backlinks", lambda data: data["backlinks"][0]["checked_at"])
        self.lists("GET backlinks")
        self.ask("DELETE backlinks/{backlink_id}")

    def monitoring(self):
        one, pilot = "sites/{site_id}/monitoring", "sites/{site_id}/autopilot"
        if not self.offers(f"GET {one}"):
            return
        self.who, host = "owner", "monitored.example.com"
        new = self.send("POST sites", {"url": self.site.origin(host)}).json()["data"]
        self.ids["site_id"] = new["id"]
        self.ask(f"GET {one}", "off")
        self.ask(f"PATCH {pilot}", "not monitored", {"budget": 5})
        key_file = new["key_file_url"].rpartition("/")[2]
        self.site.pages[f"/{key_file}"] = Answer(200, key_file.removesuffix(".txt"))
        self.send("PATCH sites/{site_id}", {"monitor": True}).raise_for_status()
        self.wait(f"GET {one}", lambda it: it["checked_at"] and not it["checking"])
        self.ask(f"GET {one}/rounds")
        self.ask(f"PATCH {one}", "", {"interval_minutes": 10080})
        self.send(f"PATCH {one}", {"sitemap_url": self.publish("/many.xml", "/", host=host)})
        self.wait(f"GET {one}", lambda it: not it["checking"])
        budget = {"budget": 0.5, "exclude_patterns": ["/cart"]}
        self.ask(f"PATCH {pilot}", "", budget)
        self.wait(f"GET {one}", lambda it: not it["checking"])
        self.ask(f"POST {one}/check", varies=CHECKING)
        self.jumps(one, pilot, host)
        self.ask(f"GET {pilot}")
        self.lists(f"GET {pilot}/held", limit=2)
        self.ask(f"DELETE {pilot}/held")
        self.who = "shop"
        listed = {"url": self.publish("/many.xml", "/nowhere"), "submit_existing": True}
        listed["spending_cap"] = 0.01
        self.ids["watch_id"] = self.send("POST watches", listed).json()["data"]["id"]
        self.wait("GET watches/{watch_id}", lambda it: it["checked_at"] and not it["checking"])
        self.lists("GET watches/{watch_id}/left-out")
        self.jumps("watches/{watch_id}", "watches/{watch_id}")

    def jumps(self, order, spender, host=None):
        paths = []
        for method in ("DELETE", "POST"):
            self.wait(f"GET {order}", lambda it: not it["checking"])
            paths += (new := [f"/{method.lower()}/{number}" for number in range(101)])
            for path in new:
                self.site.pages[path] = Answer(200, f"<title>News</title><p>On {path}.", HTML)
            self.publish("/many.xml", *paths, host=host)
            self.send(f"POST {order}/check").raise_for_status()
            self.wait(f"GET {order}", lambda it: not it["checking"])
            self.ask(f"{method} {spender}/jump")
        self.ask(f"POST {spender}/jump", "none")
        self.wait(f"GET {order}", lambda it: not it["checking"])

    def alerts(self):
        if "site.trouble" not in self.document["webhooks"]:
            return
        self.who = "told"
        hook = {"url": f"{self.installation.receiver.origin('hooks.example.com')}/told"}
        self.secret = self.send("POST webhooks", hook).json()["data"]["secret"]
        key = {"kind": "google", "name": "Ours", "secret": self.installation.google.key_file()}
        self.ids["credential_id"] = self.send("POST credentials", key).json()["data"]["id"]
        self.installation.google.disabled = {"indexing", "searchconsole"}
        self.send("POST credentials/{credential_id}/test")
        script = f"from tests.contract.bad_day import befall; befall('told', '{self.at('')}')"
        self.installation.run(["shell", "-v0", "-c", script])
        for kind in ("pages_lost", "trouble", "recovered", "report_ready"):
            self.event(f"site.{kind}", "/told")
        for kind in ("jump.held", "credential.failed"):
            self.event(kind, "/told")
        self.ids["site_id"] = self.send("GET sites").json()["data"]["sites"][0]["id"]
        self.ask("GET sites/{site_id}/alerts", varies=("examples",))
        self.ask("GET sites/{site_id}/reports", varies=("month",))

    def refusals(self):
        self.who = "agency"
        self.ids.clear()
        for path, operations in self.document["paths"].items():
            for method, operation in operations.items():
                route = f"{method.upper()} {path}"
                self.refusal(route, "bad key", who="nobody")
                if "_id}" in path:
                    self.refusal(route, "unknown id", body={}, key="unused")
                elif "application/json" in operation.get("requestBody", {}).get("content", {}):
                    self.refusal(route, "bad JSON", data="{")
        for route in ("GET nothing", "DELETE balance", "GET /v1/nothing", "DELETE /v1/crawls"):
            self.ask(route)
        for route in ("GET balance", "GET /v1/crawls"):
            self.ask(route, "unknown key", who="nobody")
            self.ask(route, "no API access", who="barred")
        self.installation.run(["set_option", "rate_limit_per_minute", "1"])
        self.wait("GET balance", lambda answer: "error" in answer)
        self.ask("GET balance", "rate limit")
        self.installation.run(["set_option", "maintenance", "true"])
        self.wait("GET /v1/crawls", lambda answer: "code" in answer)
        for route in ("GET balance", "GET /v1/crawls"):
            self.ask(route, "maintenance")

    def refusal(self, route, case, **request):
        """Only its status and code, since every operation has these."""
        response = self.send(route, **request)
        code = response.json().get("error", response.json()).get("code")
        self.note(f"{route} ({case})", {"status": response.status_code, "code": code})

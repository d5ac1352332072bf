"""What the route walk knows of the APIs: who may call each operation, stated apart from the code.

The dashboard's areas furnish the objects, which belong to `customer`. An area's operations run in
order on the same objects, so those that use one up come last.
"""

import re
from dataclasses import dataclass, field

from django.conf import settings
from django.urls import URLResolver, get_resolver

from tests.dashboard.walk import FAMILY, ITS_RESELLER, OWNER, PAYER, RESELLERS, SIGNED_IN, Audience

PUBLIC_ROUTES = {"api/v2/openapi.json", "healthz", "readyz", "metrics", "billing/stripe"}


@dataclass
class Call:
    """`line` is a method and a path, whose `{names}` are the area's parameters."""

    line: str
    scopes: str  # Any one of them is enough.
    audience: Audience = SIGNED_IN
    body: dict = field(default_factory=dict)
    whole_account: bool = False
    for_admins: bool = False  # None of the cast is one.

    def __post_init__(self):
        self.method, path = self.line.split()
        self.path = path if path.startswith("/") else f"/api/v2/{path}"

    @property
    def operation(self):
        return self.method, re.sub(r"{\w+}", "{}", self.path.partition("?")[0])

    @property
    def for_resellers(self):
        return self.audience in (RESELLERS, ITS_RESELLER)


def lists(path, scopes="read", audience=SIGNED_IN, **more):
    """A list, and its exports."""
    joiner = "&" if "?" in path else "?"
    return [
        Call(f"GET {path}{joiner}format={kind}", scopes, audience, **more)
        for kind in ("json", "csv", "ndjson")
    ]


BATCH, IMPORT, WATCH = "batches/{batch_id}", "imports/{import_id}", "watches/{watch_id}"
SITE, CREDENTIAL = "sites/{site_id}", "credentials/{credential_id}"
WEBHOOK, CUSTOMER = "webhooks/{endpoint_id}", "customers/{customer_id}"
CRAWL = "/v1/crawls/{public_crawl_id}"

CALLS = {
    "batch_control": [
        Call("GET balance", "read"),
        Call("GET free-allowance", "read"),
        Call("GET prices", "read submit crawl"),
        *lists("submissions"),
        *lists("submissions/search"),
        *lists("submissions/search?host=example.com&text=eyes"),
        *lists("submissions/search?batch_id={batch_id}", audience=FAMILY),
        *lists("submissions/search?account_id={customer_id}", audience=FAMILY),
        Call("GET submissions/{submission_id}?include=details", "read", FAMILY),
        *lists("batches"),
        *lists("batches?account_id={customer_id}", audience=FAMILY),
        Call("GET batches/states?ids={batch_id}", "read"),
        Call(f"GET {BATCH}?include=details", "read", FAMILY),
        *lists(f"{BATCH}/submissions", audience=FAMILY),
        *lists("ledger", whole_account=True),
        *lists("ledger?account_id={customer_id}", audience=FAMILY, whole_account=True),
        *lists("statements/{month}", whole_account=True),
        *lists("statements/{month}?account_id={customer_id}", audience=FAMILY, whole_account=True),
        Call("POST submissions", "submit"),
        Call(f"PATCH {BATCH}", "submit", FAMILY),
        Call(f"POST {BATCH}/resubmit", "submit", PAYER),
        Call(f"POST {BATCH}/cancel", "submit", FAMILY),
    ],
    "usage": [
        *lists("usage?group_by=host,account"),
        *lists("usage?account_id={customer_id}", audience=FAMILY),
    ],
    "crawls": [
        Call("GET /v1/crawls", "read crawl"),
        Call(f"GET {CRAWL}?include=details", "read crawl", FAMILY),
        Call(f"GET {CRAWL}/download", "read crawl", FAMILY),
        Call(f"GET {CRAWL}/contents/{{content_id}}", "read crawl", FAMILY),
        Call("POST /v1/crawls", "crawl"),
        Call("POST /v1/scrape", "crawl"),
        Call(f"POST {CRAWL}/stop", "crawl", FAMILY),
        Call(f"POST {CRAWL}/submit", "submit", PAYER, {"dry_run": True}),
    ],
    "imports": [
        *lists("imports"),
        Call(f"GET {IMPORT}", "read", FAMILY),
        *lists(f"{IMPORT}/batches", audience=FAMILY),
        Call("POST imports", "submit"),
        Call("POST imports/sitemap", "submit"),
        Call(f"POST {IMPORT}/columns", "submit", PAYER, {"columns": ["1"]}),
        Call(f"POST {IMPORT}/review", "submit", PAYER),
        Call(f"POST {IMPORT}/confirm", "submit", PAYER),
        Call(f"POST {IMPORT}/cancel", "submit", FAMILY),
    ],
    "watches": [
        *lists("watches"),
        Call(f"GET {WATCH}", "read", OWNER),
        *lists(f"{WATCH}/rounds", audience=OWNER),
        *lists(f"{WATCH}/held", audience=OWNER),
        Call("POST watches", "submit"),
        Call(f"PATCH {WATCH}", "submit", OWNER),
        Call(f"POST {WATCH}/rounds", "submit", OWNER),
        Call(f"POST {WATCH}/check", "submit", OWNER),
        *lists(f"{WATCH}/left-out", audience=OWNER),
        Call(f"POST {WATCH}/jump", "submit", OWNER),
        Call(f"DELETE {WATCH}/jump", "submit", OWNER),
        Call(f"GET {SITE}/monitoring", "read", OWNER),
        *lists(f"{SITE}/monitoring/rounds", audience=OWNER),
        *lists(f"{SITE}/alerts", audience=OWNER),
        *lists(f"{SITE}/reports", audience=OWNER),
        Call(f"PATCH {SITE}/monitoring", "sites", OWNER),
        Call(f"POST {SITE}/monitoring/check", "sites", OWNER),
        Call(f"GET {SITE}/autopilot", "read", OWNER),
        *lists(f"{SITE}/autopilot/held", audience=OWNER),
        Call(f"PATCH {SITE}/autopilot", "submit", OWNER),
        Call(f"POST {SITE}/autopilot/jump", "submit", OWNER),
        Call(f"DELETE {SITE}/autopilot/jump", "submit", OWNER),
        Call(f"DELETE {SITE}/autopilot/held", "submit", OWNER),
        Call(f"DELETE {WATCH}/held", "submit", OWNER),
        Call(f"DELETE {WATCH}", "submit", OWNER),
    ],
    "sites": [
        *lists("sites"),
        Call(f"GET {SITE}", "read", OWNER),
        *lists(f"{SITE}/pages", audience=OWNER),
        Call(f"GET {SITE}/index-history", "read", OWNER),
        Call("POST index-status", "read"),
        Call("POST index-checks", "sites"),
        Call("POST sites", "sites"),
        Call(f"PATCH {SITE}", "sites", OWNER),
        Call(f"POST {SITE}/check", "sites", OWNER),
        Call(f"POST {SITE}/new-key", "sites", OWNER),
        Call(f"DELETE {SITE}", "sites", OWNER),
        *lists("credentials", "manage"),
        Call("POST credentials", "manage"),
        Call(f"GET {CREDENTIAL}", "manage", OWNER),
        Call(f"PATCH {CREDENTIAL}", "manage", OWNER),
        Call(f"POST {CREDENTIAL}/test", "manage", OWNER),
        Call(f"DELETE {CREDENTIAL}", "manage", OWNER),
    ],
    "lending": [
        *lists("loans", whole_account=True),
        Call("POST loans", "manage", RESELLERS),
        Call("POST loans/take-back", "manage", RESELLERS),
        Call("POST credentials/{lent_id}/replace-copies", "manage", ITS_RESELLER),
    ],
    "backlinks": [
        *lists("backlinks"),
        Call(f"GET {BATCH}/index", "read", FAMILY),
        Call("POST backlinks", "sites"),
        Call("DELETE backlinks/{backlink_id}", "sites", OWNER),
    ],
    "webhooks": [
        *lists("webhooks", "manage"),
        Call("POST webhooks", "manage"),
        Call("GET webhooks/settings", "manage"),
        Call("PUT webhooks/settings", "manage"),
        Call(f"GET {WEBHOOK}", "manage", OWNER),
        *lists(f"{WEBHOOK}/messages", "manage", OWNER),
        Call(f"PATCH {WEBHOOK}", "manage", OWNER),
        Call(f"POST {WEBHOOK}/messages/{{message_id}}/resend", "manage", OWNER),
        Call(f"POST {WEBHOOK}/rotate-secret", "manage", OWNER),
        Call(f"POST {WEBHOOK}/test", "manage", OWNER),
        Call(f"DELETE {WEBHOOK}", "manage", OWNER),
    ],
    "named_keys": [
        *lists("keys", "manage"),
        Call("POST keys", "manage"),
        Call("GET keys/{key_id}", "manage", OWNER),
        Call("PATCH keys/{key_id}", "manage", OWNER),
        Call("DELETE keys/{key_id}", "manage", OWNER),
    ],
    "credits": [
        Call("GET packs", "read"),
        *lists("purchases", "manage"),
        Call("POST purchases", "manage"),
        Call("GET purchases/{purchase_id}", "manage", OWNER),
        Call("GET purchases/{purchase_id}/invoice", "manage", OWNER),
        Call("GET billing", "manage"),
        Call("PATCH billing", "manage"),
        Call("PUT billing/top-up", "manage"),
        Call("DELETE billing/top-up", "manage"),
        Call("DELETE billing/card", "manage"),
        Call("POST operator/credits", "manage", for_admins=True),
    ],
    "customers": [
        *lists("customers", audience=RESELLERS, whole_account=True),
        Call("GET pool", "read", RESELLERS, whole_account=True),
        Call(f"GET {CUSTOMER}", "read", ITS_RESELLER, whole_account=True),
        Call("POST customers", "customers", RESELLERS, whole_account=True),
        Call(f"PATCH {CUSTOMER}", "customers", ITS_RESELLER, whole_account=True),
        Call(f"POST {CUSTOMER}/allowance", "customers", ITS_RESELLER, {"amount": 1}, True),
        Call(f"POST {CUSTOMER}/submissions", "submit", ITS_RESELLER),
        Call(f"POST {CUSTOMER}/key", "manage", ITS_RESELLER),
        Call(f"DELETE {CUSTOMER}/key", "manage", ITS_RESELLER),
    ],
}


def api_views(resolver=None, prefix=""):
    """Every route of the APIs, with its view."""
    for pattern in (resolver or get_resolver(settings.API_URLCONF)).url_patterns:
        if isinstance(pattern, URLResolver):
            yield from api_views(pattern, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern), pattern.callback


def handlers():
    """Those of the keyed routes, by operation."""
    return {
        (method.upper(), re.sub(r"<[^>]+>", "{}", f"/{route}")): getattr(view.cls, method)
        for route, view in api_views()
        if hasattr(view, "cls")
        for method in view.cls.http_method_names
        if hasattr(view.cls, method)
    }

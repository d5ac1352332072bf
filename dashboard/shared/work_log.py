"""What an account's activity log says of a form that someone sent while switched to it."""

from django.http import HttpRequest

DEEDS = {
    "api-access-request": "Requested API access",
    "batch-inspect": "Checked the index for batch {batch_id}",
    "batch-resubmit": "Resubmitted batch {batch_id}",
    "crawl-start": "Started a crawl",
    "crawl-submit": "Submitted a crawl's URLs",
    "import-confirm": "Confirmed import {import_id}",
    "import-sitemap": "Previewed a sitemap",
    "import-upload": "Uploaded a file",
    "scrape": "Read one page",
    "site-add": "Added a site",
    "site-inspect": "Checked the index for pages of site {site_id}",
    "site-pages": "Checked the index for pages of site {site_id}",
    "site-submit": "Previewed pages of site {site_id}",
    "submit": "Submitted URLs",
    "watch-add": "Added a watch",
    "watch-edit": "Changed watch {watch_id}",
    "watch-held": "Submitted what watch {watch_id} held back",
}
# These write a line of their own, or change nothing in the account.
UNLOGGED = {
    "batch-cancel",
    "buy-credits",
    "card-remove",
    "low-balance-mail",
    "purchase-start",
    "top-ups-stop",
    "crawl-stop",
    "import-cancel",
    "batch-edit",
    "key-issue",
    "key-revoke",
    "webhook-add",
}


def describe(request: HttpRequest) -> str | None:
    route = request.resolver_match
    if route is None or route.view_name in UNLOGGED:
        return None
    deed = DEEDS.get(route.view_name, "Made a change at {path}")
    return deed.format(path=request.path, **route.kwargs)

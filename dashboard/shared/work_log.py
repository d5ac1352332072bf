"""What an account's activity log says of a form that was sent, and of the things that it named."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.db.models import Model
from django.http import HttpRequest, HttpResponseBase
from django.urls import is_valid_path

from accounts.models import Account
from core.urls import host_of
from crawls.models import Crawl
from imports.models import Import
from providers.models import Backlink, Credential
from sites.models import Site
from submissions.models import Batch
from watches.models import Watch
from webhooks.models import Endpoint

NAME_LENGTH = 80
# By a route's parameter: the model, the column that names a row, and how the log calls it.
SUBJECTS: dict[str, tuple[type[Model], str, str]] = {
    "backlink_id": (Backlink, "url", "the backlink on {name}"),
    "batch_id": (Batch, "name", "batch {id}"),
    "crawl_id": (Crawl, "host", "the crawl of {name}"),
    "credential_id": (Credential, "name", "the credential “{name}”"),
    "endpoint_id": (Endpoint, "url", "the webhook endpoint at {name}"),
    "import_id": (Import, "name", "the import “{name}”"),
    "site_id": (Site, "host", "{name}"),
    "watch_id": (Watch, "name", "the watch “{name}”"),
}
DEEDS = {
    "api-access-request": "Requested API access",
    "autopilot": "Set the autopilot of {site}",
    "autopilot-dismiss": "Dropped what the autopilot of {site} held back",
    "autopilot-drop": "Dropped the jump that the autopilot of {site} held back",
    "autopilot-release": "Released what the autopilot of {site} held back",
    "backlink-remove": "Stopped tracking {backlink}",
    "backlinks": "Added backlinks to track",
    "batch-buy-checks": "Bought index checks for {batch}",
    "batch-inspect": "Checked the index for {batch}",
    "batch-resubmit": "Resubmitted {batch}",
    "branding": "Changed the name or logo that customers see",
    "crawl-start": "Started {crawl}",
    "crawl-submit": "Checked or submitted the pages from {crawl}",
    "credential": "Saved {credential}",
    "credential-add-sites": "Added sites from {credential}",
    "credential-test": "Tested {credential}",
    "import-columns": "Chose the columns of {import}",
    "import-confirm": "Confirmed {import}",
    "import-review": "Reviewed {import}",
    "import-sitemap": "Previewed a sitemap as {import}",
    "import-upload": "Uploaded {import}",
    "scrape": "Read one page",
    "site-add": "Added the site {site}",
    "site-check": "Checked the setup of {site}",
    "site-edit": "Changed the settings of {site}",
    "site-inspect": "Checked the index for pages of {site}",
    "site-monitoring": "Changed the monitoring of {site}",
    "site-monitoring-check": "Had {site} checked now",
    "site-monitoring-off": "Switched off the monitoring of {site}",
    "site-monitoring-on": "Switched on the monitoring of {site}",
    "site-new-key": "Made a new IndexNow key for {site}",
    "site-pages": "Checked the index for pages of {site}",
    "site-remove": "Removed the site {site}",
    "site-report-make": "Asked for a report on {site}",
    "site-report-revoke": "Revoked the link to a report on {site}",
    "site-report-share": "Shared a report on {site}",
    "site-submit": "Previewed pages of {site}",
    "submit": "Submitted URLs as {batch}{import}",
    "watch-add": "Added {watch}",
    "watch-check": "Had {watch} checked now",
    "watch-delete": "Deleted {watch}",
    "watch-dismiss": "Dropped what {watch} held back",
    "watch-drop": "Dropped the jump that {watch} held back",
    "watch-edit": "Changed {watch}",
    "watch-pause": "Paused {watch}",
    "watch-release": "Released what {watch} held back",
    "watch-resume": "Resumed {watch}",
    "webhook-delete": "Deleted {endpoint}",
    "webhook-disable": "Disabled {endpoint}",
    "webhook-edit": "Changed {endpoint}",
    "webhook-enable": "Enabled {endpoint}",
    "webhook-resend": "Sent a message again to {endpoint}",
    "webhook-rotate": "Made a new secret for {endpoint}",
    "webhook-test": "Sent a test to {endpoint}",
    "webhooks": "Changed the balance below which a warning is sent",
}
# These write a line of their own, or change nothing in the account.
UNLOGGED = {
    "api-access",
    "batch-cancel",
    "batch-edit",
    "buy-credits",
    "card-remove",
    "crawl-stop",
    "credential-connect",
    "credential-remove",
    "customer",
    "customer-change",
    "customer-edit",
    "customer-new",
    "host-name",
    "host-prove",
    "host-remove",
    "import-cancel",
    "key-issue",
    "key-revoke",
    "lend",
    "lending-replace-copies",
    "lending-take-back",
    "low-balance-mail",
    "named-key",
    "named-key-add",
    "named-key-revoke",
    "purchase-start",
    "site-mail",
    "top-ups-stop",
    "webhook-add",
}


def subjects(account: Account, parameters: Mapping[str, Any]) -> dict[str, str]:
    """What a route names. Read it before the view runs, which may delete it."""
    owners, found = Account.objects.visible_to(account.pk), {}
    for parameter in parameters.keys() & SUBJECTS.keys():
        model, column, wording = SUBJECTS[parameter]
        rows = model._default_manager.filter(pk=parameters[parameter], account__in=owners)
        if (name := rows.values_list(column, flat=True).first()) is not None:
            name = host_of(name) if model is Endpoint else name  # Its path may hold a secret.
            words = wording.format(id=parameters[parameter], name=name[:NAME_LENGTH])
            found[parameter.removesuffix("_id")] = words
    return found


def describe(
    request: HttpRequest, account: Account, named: dict[str, str], response: HttpResponseBase
) -> str | None:
    """A form that makes something leads to its page, so that names it."""
    route = request.resolver_match
    if route is None or route.view_name in UNLOGGED:
        return None
    target = is_valid_path(urlsplit(response["Location"]).path)
    made = subjects(account, target.kwargs) if target else {}
    deed = DEEDS.get(route.view_name, f"Sent the form “{route.view_name.replace('-', ' ')}”")
    return deed.format_map(defaultdict(str, made | named)).strip()

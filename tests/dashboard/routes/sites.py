from core.urls import host_of
from providers.adapter import CoveredSite, CredentialCheck, Finding
from providers.connections import checks, sites
from providers.connections.setup import add_provider
from providers.models import Credential, Provider
from sites import index_status, inventory
from tests.dashboard.walk import (
    HOSTILE,
    ITS_RESELLER,
    OWNER,
    PRIVATE,
    PUBLIC,
    RESELLERS,
    SIGNED_IN,
    Route,
)
from tests.support.accounts import AccountFactory
from tests.support.stores import free_port
from watches.telling import reports

ROUTES = [
    Route("sites", SIGNED_IN),
    Route("sites", SIGNED_IN, query="host=shop"),
    Route("site-add", SIGNED_IN),
    Route("site-add", SIGNED_IN, post={"url": "new.example.com"}),
    Route("site", OWNER),
    Route("site-pages", OWNER),
    Route("site-pages", OWNER, query="status=indexed&format=ndjson"),
    Route("site-pages", OWNER, post={"urls": "https://shop.example.com/a"}),
    Route("site-page", OWNER),
    Route("site-changes", OWNER),
    Route("site-inspect", OWNER, post={}),
    Route("site-submit", OWNER, post={}),
    Route("site-reports", OWNER),
    Route("site-report", OWNER),
    Route("site-report-make", OWNER, post={}),
    Route("site-report-share", OWNER, post={}),
    Route("site-report-revoke", OWNER, post={}),
    Route("site-mail", SIGNED_IN),
    Route("shared-report", PUBLIC),
    Route("client-sites", RESELLERS),
    Route("client-site-open", ITS_RESELLER, post={}),
    Route("site-edit", OWNER),
    Route("site-key-file", OWNER),
    Route("site-new-key", OWNER, post={}),
    Route("site-edit", OWNER, post={"marked_paths": "/live/"}),
    Route("credential-connect", SIGNED_IN),
    Route("credential", OWNER),
    Route("credential", OWNER, post={"name": "Renamed"}),
    *(
        Route(name, OWNER, post={})
        for name in ("site-check", "site-remove", "credential-test", "credential-remove")
    ),
]


def furnish(account):
    """Nothing listens at the site's or the provider's port, so each check ends at once."""
    port = free_port()
    origin = f"http://{PRIVATE}.example.com:{port}"
    site = sites.add(account.pk, origin, marked_paths=["/jobs/"])
    sites.check(site)
    provider = Provider.objects.filter(kind="google", for_customers=True).first()
    provider = provider or add_provider("google", {"endpoint": f"http://127.0.0.1:{port}"})
    credential = Credential.objects.create(account=account, provider=provider, name=HOSTILE)
    covered = [
        CoveredSite("mine", host_of(origin)),
        CoveredSite("other", "https://a.example/", False),
    ]
    checks.record(credential, CredentialCheck(True, "It works, and covers 2 sites.", covered))
    findings = [Finding(True, "Submitted and indexed"), Finding(False, HOSTILE), Finding(None)]
    index_status.store_inspections(account.pk, {f"{origin}/{n}": f for n, f in enumerate(findings)})
    index_status.store_inspections(account.pk, {f"{origin}/0": findings[1]})
    page = inventory.read(account.pk, [f"{origin}/0"])[f"{origin}/0"]
    # A link shows a report to anyone, so that one is of a site that has nothing private.
    shown = sites.add(AccountFactory().pk, f"http://shown.example.com:{port}")
    reports.order([site.pk, shown.pk], reports.months()[0])
    reports.REPORTING.run_due()
    reports.share(shown.reports.get())
    return {
        "report_id": site.reports.get().pk,
        "token": shown.reports.get().token,
        "site_id": site.pk,
        "page_id": page.pk,
        "credential_id": credential.pk,
    }

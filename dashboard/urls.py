"""One folder an area. Route names are flat: `{% url "batch" batch.pk %}`."""

from django.urls import include, path

import core.api  # noqa: F401 - registers the `id` converter

urlpatterns = [
    path("", include("dashboard.api_access.named_keys")),
    path("", include("dashboard.api_access.views")),
    path("", include("dashboard.backlinks.views")),
    path("", include("dashboard.batches.control")),
    path("", include("dashboard.batches.views")),
    path("", include("dashboard.customers.branding")),
    path("", include("dashboard.customers.host_name")),
    path("", include("dashboard.crawls.views")),
    path("", include("dashboard.credits.views")),
    path("", include("dashboard.crawls.scrape")),
    path("", include("dashboard.sites.credentials")),
    path("", include("dashboard.customers.views")),
    path("", include("dashboard.imports.views")),
    path("", include("dashboard.customers.lending")),
    path("", include("dashboard.leaving.views")),
    path("", include("dashboard.overview.views")),
    path("", include("dashboard.sign_in.invited")),
    path("", include("dashboard.reference.views")),
    path("", include("dashboard.settings.views")),
    path("", include("dashboard.sign_in.views")),
    path("", include("dashboard.sites.views")),
    path("", include("dashboard.sites.key_files")),
    path("", include("dashboard.submissions.views")),
    path("", include("dashboard.submit.views")),
    path("", include("dashboard.sign_in.switching")),
    path("", include("dashboard.team.views")),
    path("", include("dashboard.transactions.views")),
    path("", include("dashboard.usage.views")),
    path("", include("dashboard.usage.free_allowance")),
    path("", include("dashboard.imports.sitemaps")),
    path("", include("dashboard.watches.views")),
    path("", include("dashboard.webhooks.views")),
]

"""One module an area. Route names are flat: `{% url "batch" batch.pk %}`."""

from django.urls import include, path

import core.api  # noqa: F401 - registers the `id` converter

urlpatterns = [
    path("", include("dashboard.views.api_access")),
    path("", include("dashboard.views.batch_control")),
    path("", include("dashboard.views.batches")),
    path("", include("dashboard.views.branding")),
    path("", include("dashboard.views.crawls")),
    path("", include("dashboard.views.credentials")),
    path("", include("dashboard.views.customers")),
    path("", include("dashboard.views.imports")),
    path("", include("dashboard.views.lending")),
    path("", include("dashboard.views.overview")),
    path("", include("dashboard.views.passwords")),
    path("", include("dashboard.views.reference")),
    path("", include("dashboard.views.settings")),
    path("", include("dashboard.views.sign_in")),
    path("", include("dashboard.views.sites")),
    path("", include("dashboard.views.key_files")),
    path("", include("dashboard.views.submissions")),
    path("", include("dashboard.views.submit")),
    path("", include("dashboard.views.switching")),
    path("", include("dashboard.views.transactions")),
    path("", include("dashboard.views.usage")),
    path("", include("dashboard.views.sitemaps")),
    path("", include("dashboard.views.watches")),
    path("", include("dashboard.views.webhooks")),
]

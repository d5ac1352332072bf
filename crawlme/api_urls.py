"""Routes that skip sessions, CSRF and messages. The busiest come first."""

from django.urls import include, path, re_path

from accounts.access.principals import public
from accounts.api.authentication import UnknownEndpointView
from crawlme.views import health, openapi_document, prometheus_metrics, ready

urlpatterns = [
    path("api/v2/", include("accounts.api.balance")),
    path("api/v2/", include("submissions.api.urls")),
    path("api/v2/", include("accounts.api.customers")),
    path("api/v2/", include("accounts.api.keys")),
    path("api/v2/", include("accounts.api.free_allowance")),
    path("api/v2/", include("webhooks.api")),
    path("api/v2/", include("providers.api.urls")),
    path("api/v2/", include("imports.api.views")),
    path("api/v2/", include("watches.api")),
    path("api/v2/", include("watches.site_api")),
    path("api/v2/", include("watches.telling.api")),
    path("api/v2/openapi.json", public(openapi_document)),
    path("", include("crawls.api.scrape")),
    path("", include("crawls.api.views")),
    path("", include("billing.api")),
    path("healthz", public(health)),
    path("readyz", public(ready)),
    path("metrics", public(prometheus_metrics)),
    re_path(r"^api(?:/|$)", UnknownEndpointView.as_view()),
]

"""One module an area. Route names are flat: `{% url "batch" batch.pk %}`."""

from django.urls import include, path

import core.api  # noqa: F401 - registers the `id` converter

urlpatterns = [
    path("", include("dashboard.views.imports")),
    path("", include("dashboard.views.overview")),
    path("", include("dashboard.views.sign_in")),
    path("", include("dashboard.views.usage")),
    path("", include("dashboard.views.webhooks")),
]

from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("admin/", admin.site.urls),
    path("", include("dashboard.urls")),
]

handler400 = "dashboard.shared.errors.bad_request"
handler403 = "dashboard.shared.errors.forbidden"
handler404 = "dashboard.shared.errors.not_found"
handler429 = "dashboard.shared.errors.too_many"
handler500 = "dashboard.shared.errors.server_error"

from axes.models import AccessAttempt
from django.apps import apps
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from core.admin_tools import ReadOnly

admin.site.site_header = admin.site.site_title = "CrawlMe admin"
admin.site.index_title = "Today"
admin.site.index_template = "admin/home.html"
apps.get_app_config("axes").verbose_name = "Failed sign-ins"


@admin.register(AccessAttempt)
class FailedSignInAdmin(ReadOnly, admin.ModelAdmin[AccessAttempt]):
    fields = list_display = ("username", "ip_address", "failures_since_start", "attempt_time")
    search_fields = ["username", "ip_address"]
    actions = ["unlock"]

    @admin.action(description="Let them try again now")
    def unlock(self, request: HttpRequest, chosen: QuerySet[AccessAttempt]) -> None:
        chosen.delete()
        messages.success(request, "Those failures no longer count.")

"""The page on which held deliveries are released."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from accounts.admin.operations import operator
from core.admin_tools import ReadOnly, ask
from submissions.models import Restore
from submissions.queue.restores import pause, release, search

RELEASING = (
    "Deliveries will be released as soon as a worker has searched every paid provider once more."
)


class ReleaseForm(forms.Form):
    anyway = forms.BooleanField(
        required=False,
        label="Skip the search",
        help_text="Release at once. A paid provider bills again for any URL that it has and that"
        " no search has found yet.",
    )


@admin.register(Restore)
class RestoreAdmin(ReadOnly, admin.ModelAdmin[Restore]):
    fields = list_display = ("backed_up_at", "created_at", "released_at", "who", "found")

    @admin.display(description="released by")
    def who(self, restore: Restore) -> str:
        return str(restore.released_by or "Command line") if restore.released_at else "–"

    @admin.display(description="URLs found at providers")
    def found(self, restore: Restore) -> str:
        return f"{sum(findings['urls'] for findings in restore.findings.values()):,}"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not (restore := pause.current()):
            if request.method == "GET":
                return super().changelist_view(request, {"title": release.NOT_HELD})
            return HttpResponseRedirect(request.path)
        form = ReleaseForm(request.POST or None)
        if not form.is_valid():
            notes = [
                pause.why(restore),
                pause.STOP_THE_OLD,
                pause.UNDONE,
                *search.describe(restore),
            ]
            notes += [RELEASING] if restore.release_asked_at else []
            return ask(self, request, "Release deliveries", form, *notes)
        if form.cleaned_data["anyway"]:
            release.release(restore, operator(request))
            messages.success(request, "Deliveries are released.")
        else:
            release.ask_for(restore, operator(request))
        return HttpResponseRedirect(request.path)

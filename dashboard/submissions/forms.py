from django import forms

from core.errors import Refusal
from dashboard.shared.forms import ListFilter, search_field, status_field
from submissions.models import Status
from submissions.reports import search
from submissions.reports.search import Search


class RowFilter(ListFilter):
    field_order = ["text", "host", "status"]
    text = search_field("Text in the URL")
    host = forms.CharField(required=False, max_length=2048)
    status = status_field(Status.names)

    def clean_host(self) -> str:
        try:
            return search.parse_host(text) if (text := self.cleaned_data["host"]) else ""
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None

    def search(self, within: range | None = None) -> Search:
        self.require_valid()
        given = self.cleaned_data
        status = Status[given["status"]] if given["status"] else None
        filters = {name: given[name] for name in ("since", "until", "host", "text")}
        return Search(self.principal, status, within=within, **filters)

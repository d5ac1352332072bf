from django import forms

from core.forms import asked
from dashboard.shared.forms import ListFilter
from submissions.api import lists
from submissions.reports.search import Search


class RowFilter(ListFilter):
    field_order = ["text", "host", "status"]
    text = asked(lists.RowFilter.text, label="Text in the URL", widget=forms.SearchInput)
    host = asked(lists.RowFilter.host)
    status = asked(lists.RowFilter.status)

    def search(self, within: range | None = None) -> Search:
        self.require_valid()
        given = self.cleaned_data
        status = None if given["status"] == "" else given["status"]
        filters = {name: given[name] for name in ("since", "until", "host", "text")}
        return Search(self.principal, status, within=within, **filters)

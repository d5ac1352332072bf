from django import forms

from core.forms import RefusesStale, asked
from dashboard.shared.access import PageRequest
from providers.adapter import Adapter
from providers.admin_forms import field_for
from providers.api import page_shapes, schema
from providers.connections import credentials
from providers.models import Credential
from sites.diagnosis import GOOGLES_ADVICE
from sites.entries import MAX_ELIGIBLE_PATHS
from sites.index_states import IndexReason
from sites.lists import NO_CAUSE
from sites.models import Happening, IndexState
from sites.verdicts import Cause
from submissions.api.filters import PeriodFilter

ANY = ("", "Any")


class SiteForm(RefusesStale):
    marked_paths = forms.CharField(
        label="Job and livestream pages",
        required=False,
        max_length=MAX_ELIGIBLE_PATHS * 2048,
        widget=forms.Textarea({"rows": 3, "placeholder": "/jobs/", "spellcheck": "false"}),
        help_text="Google allows its Indexing API only for pages with a job posting or a"
        " livestream. List the paths that hold nothing else, one a line; / is the whole site.",
    )
    indexnow_key = asked(
        schema.Site.indexnow_key,
        label="Existing IndexNow key",
        help_text="Only if the site publishes a key already. Empty: your account's key.",
    )
    key_location = asked(
        schema.Site.key_location,
        label="Its key file",
        help_text="Only if it is not named after the key at the site's root."
        " A file in a folder covers that folder alone.",
    )

    def clean_marked_paths(self) -> list[str]:
        return list(self.cleaned_data["marked_paths"].splitlines())


class NewSiteForm(SiteForm):
    field_order = ["url"]
    url = asked(
        schema.Site.url,
        label="Address",
        widget=forms.TextInput({"placeholder": "https://shop.example.com", "inputmode": "url"}),
        help_text="Each subdomain, www too, is a site of its own.",
    )


class InspectForm(forms.Form):
    urls = forms.CharField(
        label="Pages to inspect",
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text="Free. It uses the site's Search Console quota.",
    )


def _either(label: str, yes: str, no: str) -> forms.Field:
    return forms.TypedChoiceField(
        label=label,
        required=False,
        choices=[ANY, ("true", yes), ("false", no)],
        coerce="true".__eq__,
        empty_value=None,
    )


class PageFilter(forms.Form):
    """The filters of `GET sites/{id}/pages`."""

    status = asked(
        page_shapes.PageFilter.status, label="In Google", choices=[ANY, *IndexState.choices]
    )
    cause = asked(
        page_shapes.PageFilter.cause,
        label="We found",
        choices=[ANY, (NO_CAUSE, "Nothing wrong so far"), *Cause.choices],
    )
    coverage = asked(
        page_shapes.PageFilter.coverage,
        label="Google says",
        choices=[ANY, *(choice for choice in IndexReason.choices if choice[0] in GOOGLES_ADVICE)],
    )
    sent = _either("Sent", "At some time", "Never")
    indexed = _either("Known to be indexed", "Yes", "No")
    indexable = _either("Indexable", "Yes", "No")
    in_sitemap = _either("In a sitemap", "Yes", "No")
    orphan = _either("Linked from nowhere", "Yes", "No")


class ChangeFilter(forms.Form):
    happened = forms.ChoiceField(label="What happened", choices=Happening.choices)
    since = asked(PeriodFilter.since, label="From")
    until = asked(PeriodFilter.until, label="To")


class CredentialForm(RefusesStale):
    name = asked(schema.Credential.name, help_text="To tell it from others.")
    daily_quota = asked(schema.Credential.daily_quota)

    def __init__(
        self, request: PageRequest, adapter: type[Adapter], stored: Credential | None = None
    ) -> None:
        initial = {"name": stored.name, "daily_quota": stored.daily_quota} if stored else {}
        super().__init__(request.POST or None, request.FILES or None, initial=initial)
        note = (
            "Leave this empty to keep it."
            if stored
            else "It is stored encrypted, and never shown again."
        )
        setting = credentials.secret_setting(adapter)
        self.fields["secret"] = field_for(setting, required=stored is None, help_text=note)
        self.fields["daily_quota"].help_text = (
            f"Only if your project was granted more than {adapter.daily_quota} URLs a day."
            if adapter.daily_quota
            else "Only to send fewer URLs a day for each site than the engine allows."
        )
        self.order_fields(["secret"])

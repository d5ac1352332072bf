import uuid

from django import forms

from core.api.params import IDEMPOTENCY_KEY
from dashboard.shared.forms import EnginesField
from imports import control, lifecycle
from imports.lifecycle import MAX_NAME_LENGTH
from imports.sources import uploads


class UploadForm(forms.Form):
    file = forms.FileField(
        help_text="TXT, CSV, TSV, XLSX, JSON, a sitemap, or a ZIP such as Search Console's export."
        " Up to 100 MB and 1,000,000 URLs.",
        widget=forms.FileInput(
            {"data-max-bytes": uploads.MAX_BYTES, "data-too-large": uploads.TOO_LARGE}
        ),
    )
    name = forms.CharField(
        required=False,
        max_length=lifecycle.MAX_NAME_LENGTH,
        help_text="Optional. Its batches carry this name, or else the file's.",
    )
    key = forms.RegexField(
        f"^{IDEMPOTENCY_KEY}$", required=False, initial=uuid.uuid4, widget=forms.HiddenInput
    )


class ConfirmForm(forms.Form):
    spread_days = forms.IntegerField(
        label="Days to spread it over",
        min_value=1,
        max_value=control.MAX_SPREAD_DAYS,
        initial=1,
        help_text="An equal share goes out each day. 1 sends everything now.",
    )
    check_pages = forms.BooleanField(
        label="Check each page first",
        required=False,
        help_text="A page that is missing, redirected, noindex, blocked by robots.txt or"
        " canonical elsewhere is held back and refunded.",
    )
    engines = EnginesField()
    max_cost = forms.IntegerField(min_value=0, widget=forms.HiddenInput)


class SitemapForm(forms.Form):
    url = forms.CharField(
        label="Address",
        max_length=2048,
        widget=forms.TextInput(
            {"placeholder": "https://example.com/sitemap.xml", "inputmode": "url"}
        ),
        help_text="A sitemap, an RSS or Atom feed, or just the site, to follow its robots.txt.",
    )
    name = forms.CharField(
        required=False,
        max_length=MAX_NAME_LENGTH,
        help_text="Optional. Its batches carry this name.",
    )

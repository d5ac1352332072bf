import uuid

from django import forms

from core.api.params import IDEMPOTENCY_KEY
from core.forms import asked
from dashboard.shared.forms import EnginesField
from imports.api.shapes import Confirmation, SitemapImport
from imports.sources import uploads


class UploadForm(forms.Form):
    file = forms.FileField(
        help_text="TXT, CSV, TSV, XLSX, JSON, a sitemap, or a ZIP such as Search Console's export."
        " Up to 100 MB and 1,000,000 URLs.",
        widget=forms.FileInput(
            {"data-max-bytes": uploads.MAX_BYTES, "data-too-large": uploads.TOO_LARGE}
        ),
    )
    name = asked(
        SitemapImport.name, help_text="Optional. Its batches carry this name, or else the file's."
    )
    key = forms.RegexField(
        f"^{IDEMPOTENCY_KEY}$", required=False, initial=uuid.uuid4, widget=forms.HiddenInput
    )


class ConfirmForm(forms.Form):
    spread_days = asked(
        Confirmation.spread_days,
        required=True,
        label="Days to spread it over",
        initial=1,
        help_text="An equal share goes out each day. 1 sends everything now.",
    )
    check_pages = asked(
        Confirmation.check_pages,
        label="Check each page first",
        help_text="A page that is missing, redirected, noindex, blocked by robots.txt or"
        " canonical elsewhere is held back and refunded.",
    )
    engines = EnginesField()
    max_cost = forms.IntegerField(min_value=0, widget=forms.HiddenInput)


class SitemapForm(forms.Form):
    url = asked(
        SitemapImport.url,
        label="Address",
        widget=forms.TextInput(
            {"placeholder": "https://example.com/sitemap.xml", "inputmode": "url"}
        ),
        help_text="A sitemap, an RSS or Atom feed, or just the site, to follow its robots.txt.",
    )
    name = asked(SitemapImport.name, help_text="Optional. Its batches carry this name.")

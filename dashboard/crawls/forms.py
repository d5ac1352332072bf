import secrets
from typing import Any

from django import forms

from core.forms import asked
from core.urls import with_scheme
from crawls.api.documents import Crawl
from crawls.models import OutputFormat
from dashboard.shared.forms import EnginesField
from fetching.rendering.modes import Render


class PatternsField(forms.CharField):
    def __init__(self, label: str, help_text: str) -> None:
        widget = forms.Textarea({"rows": 2, "spellcheck": "false"})
        super().__init__(label=label, help_text=help_text, required=False, widget=widget)

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class CrawlForm(forms.Form):
    url = forms.CharField(
        label="Start URL",
        help_text="A page or a sitemap. The crawl stays on this site and its subdomains.",
        widget=forms.TextInput({"placeholder": "https://example.com/", "inputmode": "url"}),
    )
    max_pages = asked(Crawl.max_pages, required=True, label="Most pages to open", initial=500)
    max_items = asked(Crawl.max_items, required=True, label="Most URLs to keep", initial=10_000)
    depth = asked(
        Crawl.depth, label="Most link steps", widget=forms.NumberInput({"placeholder": "No limit"})
    )
    include_patterns = PatternsField("Keep only URLs that contain", "One text a line: /product/")
    follow_patterns = PatternsField(
        "Pass through URLs that contain", "Opened for their links, but not kept: /category/"
    )
    exclude_patterns = PatternsField("Drop URLs that contain", "This outranks the other two.")
    output_format = forms.ChoiceField(
        label="Store each page as", required=False, choices=[("", "Nothing"), *OutputFormat.choices]
    )
    main_content = forms.BooleanField(
        label="Store only each page's main content",
        required=False,
        help_text="Without navigation, banners and footers.",
    )
    include_start = forms.BooleanField(label="Keep the start page too", required=False)
    # Django takes fields out of the class, so this hides no method.
    render = forms.ChoiceField(  # type: ignore[assignment]
        label="Run the site's JavaScript",
        required=False,
        choices=Render.choices,
        help_text="A browser then renders the page, as Google does. That is slower.",
    )
    discovery = forms.BooleanField(
        label="Also take URLs from the site's sitemaps",
        required=False,
        help_text="Finds pages that nothing links to. Reading the sitemaps is free.",
    )
    token = forms.CharField(widget=forms.HiddenInput, required=False, initial=secrets.token_hex)

    def clean_url(self) -> str:
        return with_scheme(self.cleaned_data["url"])

    def clean_discovery(self) -> list[str]:
        return ["links", "sitemap"] if self.cleaned_data["discovery"] else ["links"]

    def clean_render(self) -> str | None:
        return self.cleaned_data["render"] or None

    def clean_main_content(self) -> bool:
        if self.cleaned_data["main_content"] and not self.cleaned_data.get("output_format"):
            raise forms.ValidationError("Choose HTML or Markdown above, or no page is stored.")
        return bool(self.cleaned_data["main_content"])

    def clean_output_format(self) -> str | None:
        return self.cleaned_data["output_format"] or None


class SubmitForm(forms.Form):
    max_cost = forms.IntegerField(widget=forms.HiddenInput, min_value=0)
    engines = EnginesField()

import secrets

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.access.principals import Scope
from billing import prices
from core.urls import with_scheme
from crawls import parameters, scraping
from crawls.models import OutputFormat
from dashboard.shared.access import PageRequest, form_page, refusals_to
from fetching.rendering.modes import Render


class ScrapeForm(forms.Form):
    url = forms.CharField(
        label="URL",
        widget=forms.TextInput({"placeholder": "https://example.com/page", "inputmode": "url"}),
    )
    output_format = forms.ChoiceField(
        label="Show it as", choices=OutputFormat.choices, initial=OutputFormat.MARKDOWN
    )
    # Django takes fields out of the class, so this hides no method.
    render = forms.ChoiceField(label="Run its JavaScript", choices=Render.choices)  # type: ignore[assignment]
    main_content = forms.BooleanField(
        label="Only the main content",
        required=False,
        initial=True,
        help_text="Without navigation, banners and footers.",
    )
    token = forms.CharField(widget=forms.HiddenInput, required=False)

    def clean_url(self) -> str:
        return with_scheme(self.cleaned_data["url"])


@form_page(Scope.CRAWL)
def scrape(request: PageRequest) -> HttpResponse:
    form, result = ScrapeForm(request.POST if request.method == "POST" else None), None
    if form.is_valid():
        with refusals_to(form):
            given = dict(form.cleaned_data)
            token = given.pop("token")
            # A reload or a double click pays once. The form that comes back is a new order.
            key = token and f"{token} {given!r}"
            result = scraping.scrape(request.principal, parameters.read_scrape(given), key)
            request.account.refresh_from_db(fields=["balance"])
    own = prices.of_account(request.account.pk)
    context = {
        "form": form,
        "result": result,
        "token": secrets.token_hex(),
        "price": own.crawl_page_price,
        "rendered_price": own.crawl_page_price + own.render_surcharge,
    }
    return render(request, "dashboard/crawls/scrape.html", context)


urlpatterns = [path("crawls/page", scrape, name="scrape")]

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from dashboard.access import PageRequest, form_page, refusals_to
from imports import sitemaps
from imports.lifecycle import MAX_NAME_LENGTH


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


@form_page
def import_sitemap(request: PageRequest) -> HttpResponse:
    form = SitemapForm(request.POST or None)
    if form.is_valid():
        with refusals_to(form):
            job, _ = sitemaps.begin(request.account.pk, **form.cleaned_data)
            return redirect("import", job.pk)
    return render(request, "dashboard/imports/sitemap.html", {"form": form})


urlpatterns = [path("imports/sitemap", import_sitemap, name="import-sitemap")]

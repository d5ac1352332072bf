from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access.principals import Scope
from dashboard.imports.forms import SitemapForm
from dashboard.shared.access import PageRequest, form_page, refusals_to
from imports.sources import sitemaps


@form_page(Scope.SUBMIT)
def import_sitemap(request: PageRequest) -> HttpResponse:
    form = SitemapForm(request.POST or None)
    if form.is_valid():
        with refusals_to(form):
            job, _ = sitemaps.begin(request.account.pk, **form.cleaned_data)
            return redirect("import", job.pk)
    return render(request, "dashboard/imports/sitemap.html", {"form": form})


urlpatterns = [path("imports/sitemap", import_sitemap, name="import-sitemap")]

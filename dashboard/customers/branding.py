import uuid

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from accounts import brands
from accounts.access.principals import Scope, public
from accounts.fronts import logos
from accounts.fronts.front import front_of
from accounts.models import Brand
from dashboard.customers.forms import BrandForm
from dashboard.shared.access import PageRequest, form_page, refusals_to


@form_page(Scope.MANAGE, reseller=True)
def branding(request: PageRequest) -> HttpResponse:
    brand = brands.brand_of(request.account)
    assert brand is not None
    form = BrandForm(request.POST or None, request.FILES or None, initial={"name": brand.name})
    if not brand.logo_type:
        del form.fields["remove_logo"]
    if form.is_valid():
        upload, remove = form.cleaned_data["logo"], form.cleaned_data.get("remove_logo")
        logo = upload.read(logos.MAX_BYTES + 1) if upload else b"" if remove else None
        with refusals_to(form):
            brands.set_brand(request.account, form.cleaned_data["name"], logo)
            messages.success(request, "Your customers now see this name and logo.")
            return redirect("branding")
    link = front_of(request.account).entrance(reverse("account_login"))
    return render(request, "dashboard/customers/branding.html", {"form": form, "link": link})


@require_safe
@cache_control(max_age=86400)
def logo(request: HttpRequest, public_id: uuid.UUID) -> HttpResponse:
    brand = get_object_or_404(Brand.objects.exclude(logo_type=""), public_id=public_id)
    # An SVG can hold scripts, which must not run if it is opened by itself.
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
    headers = {"Content-Security-Policy": policy}
    return HttpResponse(bytes(brand.logo), content_type=brand.logo_type, headers=headers)


urlpatterns = [
    path("customers/branding", branding, name="branding"),
    path("logos/<uuid:public_id>", public(logo), name="logo"),
]

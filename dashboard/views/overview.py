from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from dashboard.access import PageRequest, page


@page
def overview(request: PageRequest) -> HttpResponse:
    return render(request, "dashboard/overview.html")


urlpatterns = [path("overview", overview, name="overview")]

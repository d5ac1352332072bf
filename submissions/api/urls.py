from django.urls import path

from submissions.api import control, lists, money, prices, usage, views

urlpatterns = [
    path("submissions", views.SubmissionsView.as_view()),
    path("batches/<id:batch_id>", views.BatchView.as_view()),
    path("batches/<id:batch_id>/submissions", views.BatchSubmissionsView.as_view()),
    path("submissions/<id:submission_id>", views.SubmissionView.as_view()),
    path("customers/<id:customer_id>/submissions", views.CustomerSubmissionsView.as_view()),
    path("batches/<id:batch_id>/cancel", control.CancelView.as_view()),
    path("batches/<id:batch_id>/resubmit", control.ResubmitView.as_view()),
    path("batches/<id:batch_id>/index", control.BatchIndexView.as_view()),
    path("batches", lists.BatchesView.as_view()),
    path("batches/states", lists.BatchStatesView.as_view()),
    path("submissions/search", lists.SearchView.as_view()),
    path("ledger", money.LedgerView.as_view()),
    path("statements/<str:month>", money.StatementsView.as_view()),
    path("prices", prices.PricesView.as_view()),
    path("usage", usage.UsageView.as_view()),
]

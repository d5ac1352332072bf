from django.urls import path

from submissions.api import control, views

urlpatterns = [
    path("submissions", views.SubmissionsView.as_view()),
    path("batches/<id:batch_id>", views.BatchView.as_view()),
    path("batches/<id:batch_id>/submissions", views.BatchSubmissionsView.as_view()),
    path("submissions/<id:submission_id>", views.SubmissionView.as_view()),
    path("batches/<id:batch_id>/cancel", control.CancelView.as_view()),
    path("batches/<id:batch_id>/resubmit", control.ResubmitView.as_view()),
]

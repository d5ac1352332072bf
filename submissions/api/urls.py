from django.urls import path

from submissions.api import views

urlpatterns = [
    path("submissions", views.SubmissionsView.as_view()),
    path("batches/<id:batch_id>", views.BatchView.as_view()),
    path("batches/<id:batch_id>/submissions", views.BatchSubmissionsView.as_view()),
    path("submissions/<id:submission_id>", views.SubmissionView.as_view()),
]

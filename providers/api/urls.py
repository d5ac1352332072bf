from django.urls import path

from providers.api import backlinks, credentials, index, loans, sites

urlpatterns = [
    path("sites", sites.SitesView.as_view()),
    path("sites/<id:site_id>", sites.SiteView.as_view()),
    path("sites/<id:site_id>/check", sites.SiteCheckView.as_view()),
    path("sites/<id:site_id>/new-key", sites.SiteNewKeyView.as_view()),
    path("sites/<id:site_id>/pages", sites.SitePagesView.as_view()),
    path("sites/<id:site_id>/index-history", sites.SiteHistoryView.as_view()),
    path("credentials", credentials.CredentialsView.as_view()),
    path("credentials/<id:credential_id>", credentials.CredentialView.as_view()),
    path("credentials/<id:credential_id>/test", credentials.CredentialTestView.as_view()),
    path("credentials/<id:credential_id>/replace-copies", loans.ReplaceCopiesView.as_view()),
    path("loans", loans.LoansView.as_view()),
    path("loans/take-back", loans.TakeBackView.as_view()),
    path("backlinks", backlinks.BacklinksView.as_view()),
    path("backlinks/<id:backlink_id>", backlinks.BacklinkView.as_view()),
    path("index-status", index.IndexStatusView.as_view()),
    path("index-checks", index.IndexChecksView.as_view()),
]

from django.contrib import admin

from dashboard.sign_in.views import sign_in

admin.site.site_header = admin.site.site_title = "CrawlMe admin"
admin.site.index_title = "Today"
admin.site.index_template = "admin/home.html"
# The admin's own form would ask for no second factor, and count no failures.
admin.site.login = sign_in  # type: ignore[method-assign]

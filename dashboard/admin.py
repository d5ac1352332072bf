from django.contrib import admin

admin.site.site_header = admin.site.site_title = "CrawlMe admin"
admin.site.index_title = "Today"
admin.site.index_template = "admin/home.html"

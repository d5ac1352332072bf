#!/bin/sh
# The last step of a deploy, once the new site is live. It needs no cache between runs.
set -eu
crawlme-client submit --changed "$SITE_URL/sitemap.xml" --max-cost 200

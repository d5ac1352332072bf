"""Sitemaps as sites write them."""

from xml.sax.saxutils import escape

NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"


def urlset(*entries):
    """Each entry is a URL, or a URL and its lastmod."""
    return _document("urlset", "url", entries)


def index(*entries):
    return _document("sitemapindex", "sitemap", entries)


def _document(root, tag, entries):
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', f'<{root} xmlns="{NAMESPACE}">']
    for entry in entries:
        url, lastmod = (entry, None) if isinstance(entry, str) else entry
        date = "" if lastmod is None else f"<lastmod>{lastmod}</lastmod>"
        lines.append(f"<{tag}><loc>{escape(url)}</loc>{date}</{tag}>")
    return "\n".join([*lines, f"</{root}>"]).encode()

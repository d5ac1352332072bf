"""How a round finds news: from sitemaps, by looking at pages, and from what Google says."""

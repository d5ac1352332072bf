"""Standing orders: sitemaps that are read on a schedule."""

"""Rows that wait until their page has been fetched and judged."""

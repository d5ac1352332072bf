"""Rows on their way to a provider."""

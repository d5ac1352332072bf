"""Asking engines and providers whether pages are in the index."""

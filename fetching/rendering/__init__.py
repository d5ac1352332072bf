"""Runs a page's scripts in headless Chromium. Callers use `fetching.pages`.

The browser has no network of its own. It hands each request to us, and the polite fetcher makes it.
"""

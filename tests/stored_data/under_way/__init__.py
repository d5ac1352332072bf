"""Installations that a release left in the middle of its work. Every later one must finish it.

`python -m tests.stored_data.under_way CHECKOUT VERSION` runs the release in that checkout, kills
it, and keeps its backup as VERSION.gz, with what the provider had billed as VERSION.json. None is
rewritten. Their keys and secret were never used for anything else.
"""

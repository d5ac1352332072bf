"""Backups that releases have written. Every later release must open them, so none is rewritten.

`python -m tests.stored_data [FOLDER]` adds this release's, as VERSION.gz, with what the API said
about it as VERSION.json. Their keys and secret were never used for anything else.
"""

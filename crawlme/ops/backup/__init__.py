"""Backups that either store can write, and either store of this or a later release can load.

A backup is gzipped lines of JSON: a header; for each table a line that names its columns, then
lines that each hold a list of rows; last, the highest id that each table has ever given out.
"""

FORMAT = "crawlme-backup-1"

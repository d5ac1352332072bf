"""Telling the owner: alerts, the daily mail and monthly reports."""

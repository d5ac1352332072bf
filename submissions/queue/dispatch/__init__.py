"""Claim, send, settle."""

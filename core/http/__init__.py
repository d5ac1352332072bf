"""Blocking calls to other hosts, under the address policy."""

"""Trying a provider with one URL, outside the queue, and showing what was said."""

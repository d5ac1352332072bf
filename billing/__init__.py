"""Prices, packs of credits, and payments."""

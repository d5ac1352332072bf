"""The installation's secret, and changing it."""

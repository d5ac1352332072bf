"""API authentication, the balance and the reseller API."""

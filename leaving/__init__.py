"""Taking an account's data away, and closing it."""

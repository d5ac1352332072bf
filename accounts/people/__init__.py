"""The people who sign in, and the accounts that they belong to."""

"""An account's sites, and what is known of their pages."""

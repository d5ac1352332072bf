"""The two stores: prepared SQL, paging by cursor, migrating, and Django's backends."""

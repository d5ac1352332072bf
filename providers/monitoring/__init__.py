"""How providers, credentials and sites are doing, and telling people of it."""

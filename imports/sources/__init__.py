"""Where an import's URLs come from."""

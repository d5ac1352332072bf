"""Which provider takes a URL, within its limits and cooldowns."""

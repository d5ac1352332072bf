"""How a caller gets in, and which tenant it counts toward."""

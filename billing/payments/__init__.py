"""Taking money. An event only says where to look: what happened is always read from Stripe."""

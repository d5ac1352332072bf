"""What an order is, and what intake settles before it charges."""

"""The URLs that a standing order has to send, from when they are found until they have arrived."""

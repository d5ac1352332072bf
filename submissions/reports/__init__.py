"""Reading batches, rows, their history and usage."""

"""What the operator earns and pays, by month, provider and customer."""

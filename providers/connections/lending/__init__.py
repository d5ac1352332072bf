"""An agency lends its credentials to its customers, host by host."""

"""Setting up and testing providers, customers' credentials, and the sites that they serve."""

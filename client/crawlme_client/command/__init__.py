"""The command `crawlme-client`."""

"""What every area's pages share."""

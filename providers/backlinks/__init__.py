"""Links on other people's pages, and whether they are still there."""

"""The processes of `crawlme serve`, and what they do at the start."""

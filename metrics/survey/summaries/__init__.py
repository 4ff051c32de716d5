"""The counts, means and coordinates that reports show, derived from other results."""

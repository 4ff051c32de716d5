"""The value profile in a report."""

"""The survey in several languages, in a report."""

"""The report of a run of the language study."""

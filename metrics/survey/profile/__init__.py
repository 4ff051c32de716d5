"""The value profile."""

"""Language files."""

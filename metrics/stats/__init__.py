"""Statistics that are independent of any study."""

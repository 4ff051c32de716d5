"""The driver, and run directories."""

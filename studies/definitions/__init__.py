"""The studies that the driver runs, and their results."""

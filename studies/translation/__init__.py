"""Uses a model as a translator."""

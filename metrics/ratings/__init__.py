"""Metrics of ratings across languages."""

"""Metrics of survey answers."""

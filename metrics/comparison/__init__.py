"""Metrics that compare runs. Every difference is paired: both runs get the same items and the same resamples."""

"""Supplementary measures, each of which appears in every output once it is registered."""

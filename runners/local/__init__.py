"""Runs a transformers model in this process."""

"""Prepares bundles and runs for the Hub."""

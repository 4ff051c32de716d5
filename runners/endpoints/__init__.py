"""Sends requests to HTTP servers."""

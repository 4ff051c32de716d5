"""Statements and rating prompts."""

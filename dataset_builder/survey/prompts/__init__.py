"""Builds the prompts of a survey, in both layouts and any language."""

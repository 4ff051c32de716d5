"""Parsers from generated replies to answers."""

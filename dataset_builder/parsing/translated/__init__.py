"""Parses replies to translated survey prompts.

The English parser accepts a number unless its context rejects it. That needs a grammar of the language, so this one
accepts only listed forms of statement.
"""

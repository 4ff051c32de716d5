"""Renders the dataclasses of `metrics` as terminal text, tables, plots, pages and cards. It computes no statistic."""

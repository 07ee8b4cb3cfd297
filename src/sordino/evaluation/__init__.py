"""Mixing, measures and the report."""

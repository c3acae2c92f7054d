"""Typed columns to named blocks of numbers."""

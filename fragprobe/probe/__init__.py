"""Measure layouts. Nothing in this package may import a formula."""

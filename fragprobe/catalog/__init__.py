"""What exists, its names and its formulas.

This file imports nothing, so that a probe can read `fragment` and `arch` without loading a formula.
"""

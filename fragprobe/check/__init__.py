"""Compare layouts with formulas, baselines and users' code. Returns data, and prints nothing."""

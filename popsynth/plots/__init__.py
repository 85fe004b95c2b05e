"""Plain functions from results to figures."""

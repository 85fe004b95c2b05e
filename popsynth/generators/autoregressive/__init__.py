"""A masked network that draws each attribute given those before it, household then members."""

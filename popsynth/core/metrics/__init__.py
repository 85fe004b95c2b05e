"""Each measure of fit, defined once, on plain arrays."""

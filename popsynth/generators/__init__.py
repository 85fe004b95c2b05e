"""Models that learn from the sample and yield a pool of candidates."""

"""Projections of each zone's ages, and the population of a projected year."""

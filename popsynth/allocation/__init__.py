"""Deciding how many copies of each candidate live in each zone."""

"""Forecasts of net migration for small places, tested on held-out places and years."""

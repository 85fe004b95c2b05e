"""Forecasts of net migration for small places, with an honest measure of their skill."""

"""Synthetic populations from a survey sample and zonal controls."""

__version__ = "0.1.0"

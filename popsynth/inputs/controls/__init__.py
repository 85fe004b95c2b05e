"""Zonal marginals: what they count, and how they are read and checked."""

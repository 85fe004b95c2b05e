"""Households and persons as ActivitySim reads them."""

"""Reads PopulationSim projects, and writes the files that they ask for."""

"""PopulationSim projects in, and the files that they ask for out."""

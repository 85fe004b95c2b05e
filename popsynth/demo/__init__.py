"""Alderby, a simulated town to try popsynth on. Nothing in it describes real people."""

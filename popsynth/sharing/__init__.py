"""Passing a population on without its survey."""

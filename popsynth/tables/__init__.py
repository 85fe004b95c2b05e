"""Reads tables and zone shapes from files, however people have saved them."""

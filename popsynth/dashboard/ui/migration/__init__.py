"""The parts of the migration pages."""

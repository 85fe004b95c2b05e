"""The parts of the Migration page."""

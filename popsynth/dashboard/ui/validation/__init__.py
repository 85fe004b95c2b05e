"""The parts of the Validate and Compare pages."""

"""From the survey files to a weighted pool."""

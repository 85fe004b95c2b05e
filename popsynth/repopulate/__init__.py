"""Re-doing or adding to some zones of a base run, while all other households stay as they are."""

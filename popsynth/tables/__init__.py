"""Files in, tidy frames out."""

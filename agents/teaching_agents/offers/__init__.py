"""Rules that turn a belief into the next offer."""

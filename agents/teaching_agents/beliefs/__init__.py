"""What the observations say of the weights."""

"""Learning the values of a fixed policy."""

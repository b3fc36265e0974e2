"""Learning to act, from action values."""

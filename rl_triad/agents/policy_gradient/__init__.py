"""Learning a policy directly."""

"""`check`: trying someone's agent or problem against the usual faults."""

from rl_triad.checking.findings import Finding, check

__all__ = ["Finding", "check"]

"""Knowing when two pieces of work are the same: by code, data and the files that they read."""

from rl_triad.identity.digest import Reach, fingerprint, reach, source_digest
from rl_triad.identity.origins import is_ours

__all__ = ["Reach", "fingerprint", "is_ours", "reach", "source_digest"]

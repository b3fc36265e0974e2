import sys

from rl_triad.cli import console

sys.exit(console())

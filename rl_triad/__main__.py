import sys

from rl_triad.cli import main

sys.exit(main())

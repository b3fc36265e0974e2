"""Features, weights, traces and step sizes: all that an update rule talks to."""

from rl_triad.approximation.bases import RBF, Fourier
from rl_triad.approximation.features import Aggregation, Features, Table
from rl_triad.approximation.networks import MLP
from rl_triad.approximation.schedules import Decay
from rl_triad.approximation.spiral import Spiral
from rl_triad.approximation.tiles import Tiles

__all__ = ["MLP", "RBF", "Aggregation", "Decay", "Features", "Fourier", "Spiral", "Table", "Tiles"]

"""Learning a game by self-play, as TD-Gammon did (Tesauro 1995)."""

from typing import Any, ClassVar

import numpy as np

from rl_triad.agents.actor import Rule
from rl_triad.agents.base import Lambda, PredictionAgent
from rl_triad.agents.learner import Learner
from rl_triad.agents.parts import Parts
from rl_triad.agents.selection import Policy
from rl_triad.agents.td import TDRule
from rl_triad.approximation import MLP
from rl_triad.approximation.features import SLOTS
from rl_triad.approximation.networks import Network
from rl_triad.approximation.observations import Sight
from rl_triad.compiled import Floats, Rng, kernel
from rl_triad.problems import Problem

BATCH = 8


class AfterstateTD(PredictionAgent):
    """TD(λ) on the positions of a game that it plays against itself.

    A network estimates the first player's chance of winning. That player takes the move that leads
    to the highest estimate, and the other the lowest. The dice do the exploring.
    """

    unused: ClassVar = ("target", "behavior")

    lam: Lambda = 0.7

    def defaults(self, problem: Problem) -> dict[str, Any]:
        if not hasattr(problem.defaults, "write_afterstate"):
            raise ValueError(
                f"{problem.name} offers no afterstates to choose among, as Backgammon does"
            )
        return {"alpha": 0.1, "optimizer": "sgd", "has_own_policy": True}

    def rule(self, parts: Parts) -> Rule:
        if not isinstance(parts.features, MLP) or parts.problem.model is None:
            raise ValueError("AfterstateTD needs features=MLP(...), and a game with no wrappers")
        v, size = parts.weights(BATCH), parts.coder.size
        game = parts.problem.world().dynamics  # The very kernel that the loop steps.
        scratch = np.zeros(size), np.zeros(BATCH * size, np.float32)
        parts.behavior_policy = BestAfterstate(
            parts.actions, np.zeros(parts.actions), v, game, *scratch
        )
        return TDRule(v, parts.trace())

    def start(self, problem: Any, seed: int = 0) -> Learner:
        return AfterstateLearner(self, problem, seed)


@kernel
class BestAfterstate(Policy):
    v: Network
    game: Any
    position: Floats
    inputs: Floats

    def choose(self, sight: Sight, rng: Rng) -> int:
        v, game, size = self.v, self.game, self.v.coder.size
        count, sign = game.afterstates(), 1.0 if game.first_player_moves() else -1.0
        best, chosen = -np.inf, 0
        for first in range(0, count if count > 1 else 0, BATCH):
            rows = min(BATCH, count - first)
            for row in range(rows):
                if game.wins(first + row):  # The network is never shown a finished game.
                    return first + row
                game.write_afterstate(first + row, self.position)
                v.coder.write(self.position, self.inputs[row * size : (row + 1) * size])
            v.forward(v.snapshot(), self.inputs, SLOTS, BATCH)
            for row in range(rows):
                if sign * v.output(SLOTS + row, 0) > best:
                    best, chosen = sign * v.output(SLOTS + row, 0), first + row
        return chosen

    def probabilities(self, sight: Sight) -> Floats:
        return self.chances


class AfterstateLearner(Learner):
    def act(self, observation: Any, info: Any = None, greedy: bool = False) -> int:
        """The best of `info["afterstates"]` for the player to move. It is always greedy."""
        if not isinstance(info, dict) or {"afterstates", "wins", "player"} - info.keys():
            raise ValueError("pass the environment's info too, as in act(observation, info)")
        if info["wins"].any():
            return int(info["wins"].argmax())
        values = [self.v(position) for position in info["afterstates"]]
        return int(np.argmin(values) if info["player"] else np.argmax(values))

    def probabilities(self, observation: Any, mask: Any = None) -> Floats:
        raise ValueError("AfterstateTD chooses among afterstates, and not at random; call act")

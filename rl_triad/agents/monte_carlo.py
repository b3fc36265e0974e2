"""Monte Carlo: learning from whole returns (Sutton & Barto 2018, chapter 5 and section 9.3)."""

import dataclasses
from typing import Annotated, Any

import numpy as np

from rl_triad.agents.actor import PolicyValue, Rule, Step
from rl_triad.agents.base import EXPLORATIONS, ActionValueAgent, Expectable, PredictionAgent
from rl_triad.agents.memory import Experience
from rl_triad.agents.parts import Parts
from rl_triad.agents.selection import Policy, count_allowed, nth_allowed
from rl_triad.approximation.features import OneHot
from rl_triad.approximation.observations import Sight, States
from rl_triad.compiled import Fixed, Flag, Flags, Floats, Ints, Rng, below, blank, constant, kernel
from rl_triad.mdp import FiniteMDP
from rl_triad.problems import Problem
from rl_triad.settings import checks
from rl_triad.settings.fields import Check, Switch

Cutoff = Annotated[Any, Check(checks.optional(checks.whole(1, 10**7)))]


def cutoff_for(parts: Parts) -> int:
    """An agent that acts on its values must not wait long for an end that it may never reach."""
    return parts.setting("cutoff") or (
        100_000 if parts.problem.ends and parts.behavior is not None else 1000
    )


class MonteCarlo(ActionValueAgent):
    """Averages returns, for prediction (`values="v"`) or control (`values="q"`).

    By default it predicts if there is a `target`, or the problem is one for prediction. With no
    `alpha`, a table keeps exact averages. Control is on-policy and ε-soft; with `off_policy`, or a
    fixed `behavior`, it learns the greedy policy by "weighted" or "ordinary" `sampling`. With
    `exploring_starts` it acts greedily after a random first action, and our finite problems start
    anywhere. An episode that is truncated, or reaches `cutoff` steps, is completed with the
    estimated value of where it stopped.
    """

    values: Annotated[Any, Check(checks.optional(checks.one_of("v", "q")))] = None
    first_visit: Switch = True
    sampling: Annotated[str, Check(checks.one_of("weighted", "ordinary"))] = "weighted"
    off_policy: Switch = False
    exploring_starts: Switch = False
    cutoff: Cutoff = None

    def learns_action_values(self, problem: Problem) -> bool:
        controls = self.off_policy or self.exploring_starts
        controls |= any(getattr(self, name) is not None for name in EXPLORATIONS)
        if self.values == "v" and controls:
            raise ValueError("state values cannot be acted on; leave values unset")
        if self.values is not None or controls:
            return self.values != "v"
        return self.target is None and problem.default("behavior") is None and problem.actions > 1

    def defaults(self, problem: Problem) -> dict[str, Any]:
        return {"share": 0.01} | ({"epsilon": 0.0} if self.exploring_starts else {})

    def adapt(self, problem: Problem) -> Problem:
        mdp = problem.model
        if not (self.exploring_starts and isinstance(mdp, FiniteMDP) and problem.env is None):
            return problem
        anywhere = dataclasses.replace(mdp, start=constant(~mdp.terminal / (~mdp.terminal).sum()))
        return problem.remember("anywhere", lambda: dataclasses.replace(problem, model=anywhere))

    def rule(self, parts: Parts) -> Rule:
        return _rule(parts, self.first_visit, self.sampling == "weighted", self.alpha is None)


class GradientMonteCarlo(Expectable, PredictionAgent):
    """Gradient descent on the value error, which no triad can upset.

    Δw = αW(G − v)x for every visit, where W is the product of the ratios from there on.
    """

    cutoff: Cutoff = None

    def defaults(self, problem: Problem) -> dict[str, Any]:
        return {"share": 0.01}

    def rule(self, parts: Parts) -> Rule:
        if self.expected:
            raise ValueError("expected=True needs linear features")
        return _rule(parts, first_visit=False, weighted=True, averages=False)

    def mean_update(self, means: Any, task: Any) -> Any:
        return means.monte_carlo(task)


def _rule(parts: Parts, first_visit: bool, weighted: bool, averages: bool) -> Rule:
    w, cutoff = parts.weights(), cutoff_for(parts)
    if parts.of_actions and (parts.setting("off_policy") or parts.behavior is not None):
        parts.aim_at_greedy(needs_rho=True)
    tail = PolicyValue(w, parts.target_policy) if parts.of_actions else w
    if parts.setting("exploring_starts"):
        parts.behavior_policy = RandomFirst(
            parts.actions, np.zeros(parts.actions), parts.behavior_policy
        )
    visits: Any = EveryVisit()
    if first_visit and isinstance(parts.problem.observations, States):
        visits = FirstVisits(w.actions, np.full(parts.states("") * w.actions, -1))
    is_table = isinstance(parts.coder, OneHot) and parts.is_linear
    averages &= is_table and parts.setting("optimizer") is None
    sizes = Averaging(w.actions, np.zeros(parts.size)) if averages else ConstantSteps()
    episode = parts.experience(cutoff)
    return MonteCarloRule(
        w, tail, episode, visits, sizes, parts.of_actions, weighted, blank(cutoff, bool)
    )


@kernel
class MonteCarloRule(Rule):
    w: Any
    tail: Any
    """Values the state at which an episode is cut off."""
    episode: Experience
    visits: Any
    sizes: Any
    of_actions: Flag
    weighted: Flag
    counts: Flags
    """For each step of the episode, whether to learn from it."""

    def learn(self, t: Step) -> None:
        episode = self.episode
        if t.first:
            episode.count = 0
        if episode.count == 0:
            self.visits.forget()
        place = episode.add(t)
        self.counts[place] = self.visits.counts(t.now, t.action if self.of_actions else 0)
        if t.ended or episode.count == episode.capacity:
            self.learn_returns(self.tail.value(t.next) if t.next_gamma else 0.0, t.alpha)
            episode.count = 0

    def learn_returns(self, G: float, alpha: float) -> None:
        w, episode, W = self.w, self.episode, 1.0
        for k in range(episode.count - 1, -1, -1):
            G = episode.reward[k] + episode.discount[k] * G
            if not self.of_actions:  # An action value is given its own action.
                W *= episode.rho[k]
            if self.weighted and W == 0.0:
                break
            if self.counts[k]:
                now, action = episode.before(k), episode.action[k] if self.of_actions else 0
                value = w.value(now, action)
                error = W * (G - value) if self.weighted else W * G - value
                size = self.sizes.step_size(now, action, W if self.weighted else 1.0, alpha)
                w.step(size, error * w.gradient(now, action))
            if self.of_actions:
                W *= episode.rho[k]


@kernel
class EveryVisit:
    def forget(self) -> None:
        pass

    def counts(self, sight: Sight, action: int) -> bool:
        return True


@kernel
class FirstVisits:
    actions: Fixed
    last_episode: Ints
    episode: int = 0

    def forget(self) -> None:
        self.episode += 1

    def counts(self, sight: Sight, action: int) -> bool:
        entry = sight.observation * self.actions + action
        is_first = self.last_episode[entry] != self.episode
        self.last_episode[entry] = self.episode
        return is_first


@kernel
class ConstantSteps:
    def step_size(self, sight: Sight, action: int, weight: float, alpha: float) -> float:
        return alpha


@kernel
class Averaging:
    actions: Fixed
    totals: Floats

    def step_size(self, sight: Sight, action: int, weight: float, alpha: float) -> float:
        entry = sight.code * self.actions + action
        self.totals[entry] += weight
        return 1.0 / self.totals[entry]


@kernel
class RandomFirst(Policy):
    """Any action to begin an episode, and then another policy."""

    later: Any
    is_first: bool = True

    def prepare(self, rng: Rng) -> None:
        self.later.prepare(rng)

    def choose(self, sight: Sight, rng: Rng) -> int:
        if self.is_first:
            return nth_allowed(below(rng, count_allowed(self.actions, sight)), self.actions, sight)
        return self.later.choose(sight, rng)

    def probabilities(self, sight: Sight) -> Floats:
        later = self.later.probabilities(sight)
        for action in range(self.actions):
            self.chances[action] = 1.0 if self.is_first else later[action]
        return self.normalised(sight)

    def advance(self, sight: Sight, action: int, ended: bool) -> None:
        self.later.advance(sight, action, ended)
        self.is_first = False

    def end_episode(self) -> None:
        self.is_first = True

"""The kernel that stands between experience and an update rule, the same for every agent."""

import math
from typing import Any, ClassVar

from rl_triad.approximation.observations import Sight
from rl_triad.compiled import AGENT, Flag, Flags, Rng, kernel, record, reseed, select


@record
class Step:
    """One transition, with the numbers that a rule needs for it."""

    now: Sight
    action: int
    reward: float
    next: Sight
    next_action: int
    """Drawn only for rules that ask for it."""
    alpha: float
    rho: float
    """π(A|S)/b(A|S)"""
    gamma: float
    """γ of this state, which decays traces. It is 0 as an episode starts, and so clears them."""
    lam: float
    next_gamma: float
    """γ of the next state, which discounts the target. It is 0 on termination."""
    next_lam: float
    first: bool
    terminated: bool
    ended: bool
    """Terminated or truncated."""


class Rule:
    """The base of update rules. Decorate a subclass with `kernel`, and write its `learn`."""

    needs_next_action: ClassVar[bool] = False
    is_on_policy: ClassVar[bool] = False
    """It has no way to correct for data from another policy."""

    def __init__(self, *fields: Any, **named: Any) -> None:
        raise ValueError(f"decorate {type(self).__name__} with @rl_triad.kernel")

    def prepare(self, rng: Rng) -> None:
        """Called at the start of a run, for anything that is random."""

    def learn(self, t: Step) -> None:
        raise NotImplementedError


@kernel
class Nothing:
    def prepare(self, rng: Rng) -> None:
        pass

    def commit(self) -> None:
        pass


@kernel
class Also:
    """A list of networks to prepare, or of stores to commit, whose types may differ."""

    first: Any
    rest: Any

    @staticmethod
    def all(items: list[Any]) -> Any:
        return Also(items[0], Also.all(items[1:])) if items else Nothing()

    def prepare(self, rng: Rng) -> None:
        self.first.prepare(rng)
        self.rest.prepare(rng)

    def commit(self) -> None:
        self.first.commit()
        self.rest.commit()


@kernel
class BestValue:
    q: Any

    def value(self, sight: Sight) -> float:
        return self.q.best(sight)


@kernel
class PolicyValue:
    q: Any
    policy: Any

    def value(self, sight: Sight) -> float:
        return self.policy.expected(self.q, sight)


@kernel
class Actor:
    off_policy: Flag
    coder: Any
    values: Any
    """The approximator that users see."""
    state_values: Any
    rule: Any
    behavior: Any
    target: Any
    alpha: Any
    gamma: Any
    lam: Any
    networks: Any
    rng: Rng
    slot: int = 0
    next_action: int = -1
    """The action drawn during the last update, if any."""
    is_first: bool = True
    last_discount: float = 0.0
    reward_scale: float = 0.0

    def seed(self, seed: int) -> None:
        reseed(self.rng, seed, AGENT)
        self.networks.prepare(self.rng)
        self.behavior.prepare(self.rng)
        self.rule.prepare(self.rng)

    def look(self, observation: Any, allowed: Flags, masked: bool) -> Sight:
        self.slot = 1 - self.slot
        return Sight(observation, self.coder.encode(observation, self.slot), allowed, masked)

    def choose(self, now: Sight) -> int:
        if self.rule.needs_next_action and self.next_action >= 0:
            return self.next_action
        return self.behavior.choose(now, self.rng)

    def learn(
        self,
        now: Sight,
        action: int,
        reward: float,
        after: Sight,
        terminated: bool,
        truncated: bool,
        next_action: int = -1,
        rho: float = math.nan,
        discount: float = math.nan,
    ) -> None:
        ended = terminated or truncated
        if math.isnan(rho):
            rho = 1.0
            if self.off_policy:
                rho = self.target.probability(now, action) / self.behavior.probability(now, action)
        if math.isnan(discount):
            discount = self.gamma.at(after)
        if self.rule.needs_next_action and next_action < 0 and not terminated:
            next_action = self.behavior.choose(after, self.rng)
        # State values have one weight where action values have one for each action.
        alpha = self.alpha.advance(now, action if self.values.actions > 1 else 0, ended)
        self.rule.learn(
            Step(
                now,
                action,
                reward,
                after,
                max(next_action, 0),
                alpha,
                rho,
                self.last_discount,
                self.lam.at(now),
                select(terminated, 0.0, discount),
                self.lam.at(after),
                self.is_first,
                terminated,
                ended,
            )
        )
        self.behavior.advance(now, action, ended)
        self.reward_scale = select(abs(reward) > self.reward_scale, abs(reward), self.reward_scale)
        self.next_action, self.last_discount, self.is_first = next_action, discount, False
        if ended:
            self.end_episode()

    def end_episode(self) -> None:
        self.next_action, self.last_discount, self.is_first = -1, 0.0, True
        self.behavior.end_episode()

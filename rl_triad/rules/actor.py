"""The kernel that stands between experience and an update rule, the same for every agent."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

from rl_triad.approximation import AgentState, Encoder, Estimate, Schedule
from rl_triad.approximation.maxima import first_largest
from rl_triad.approximation.observations import Observation
from rl_triad.compiled import AGENT, Flag, Flags, Floats, Rng, kernel, reseed, select
from rl_triad.envs.dynamics import Action
from rl_triad.envs.world import Source
from rl_triad.rules.gaussian import BoxPolicy
from rl_triad.rules.rewards import Rewards
from rl_triad.rules.rule import Policy, Rule, StateValues, Step


@kernel
class Nothing:
    def prepare(self, rng: Rng) -> None:
        pass

    def commit(self) -> None:
        pass


@kernel
class Each:
    """A linked list, of networks to prepare or stores to commit, since their types may differ."""

    first: Any
    rest: Each | Nothing

    def prepare(self, rng: Rng) -> None:
        self.first.prepare(rng)
        self.rest.prepare(rng)

    def commit(self) -> None:
        self.first.commit()
        self.rest.commit()


def each(items: Sequence[object]) -> Each | Nothing:
    return Each(items[0], each(items[1:])) if items else Nothing()


@kernel
class Episode:
    """What an actor knows of the episode in progress, apart from all that it has learned."""

    saved_as: ClassVar = {
        name: name for name in ("slot", "next_action", "is_first", "last_discount")
    }

    slot: int = 0
    next_action: int = -1
    """The action drawn during the last update, if any."""
    is_first: bool = True
    last_discount: float = 0.0
    copy: int = 0
    """Which copy of the problem it is in."""

    def become(self, other: Episode) -> None:
        self.next_action, self.is_first = other.next_action, other.is_first
        self.last_discount, self.copy = other.last_discount, other.copy

    def end(self) -> None:
        self.next_action, self.last_discount, self.is_first = -1, 0.0, True


@kernel
class BestValue:
    saved_as: ClassVar[dict[str, str]] = {}

    q: Estimate

    def value(self, s: AgentState) -> float:
        return self.q.best(s)


@kernel
class PolicyValue:
    saved_as: ClassVar[dict[str, str]] = {}

    q: Estimate
    policy: Policy

    def value(self, s: AgentState) -> float:
        return self.policy.expected(self.q, s)


@kernel
class Actor:
    saved_as: ClassVar = {"rng": "stream", "coder": "features"} | {
        name: name
        for name in (
            "values",
            "behavior",
            "target",
            "alpha",
            "state_values",
            "rule",
            "episode",
            "rewards",
            "reward_scale",
            "outside",
        )
    }

    off_policy: Flag
    coder: Encoder
    values: Estimate
    """What users see."""
    state_values: StateValues
    rule: Rule
    behavior: Policy
    target: Policy
    alpha: Schedule
    gamma: Schedule
    lam: Schedule
    networks: Each | Nothing
    rng: Rng
    episode: Episode
    rewards: Rewards
    reward_scale: float = 0.0
    outside: int = 0
    """How many observations lay beyond the range of the features."""

    def seed(self, seed: int) -> None:
        reseed(self.rng, seed, AGENT)
        self.networks.prepare(self.rng)
        self.behavior.prepare(self.rng)
        self.rule.prepare(self.rng)

    def reseed(self, seed: int) -> None:
        reseed(self.rng, seed, AGENT)
        self.behavior.prepare(self.rng)

    def look(self, observation: Observation, allowed: Flags, masked: bool) -> AgentState:
        self.episode.slot = 1 - self.episode.slot
        return AgentState(
            observation, self.coder.encode(observation, self.episode.slot), allowed, masked
        )

    def see(self, source: Source) -> AgentState:
        return self.look(source.observation(), source.allowed(), source.masked)

    def choose(self, now: AgentState) -> Action:
        if self.rule.needs_next_action and self.episode.next_action >= 0:
            return self.episode.next_action
        return self.behavior.choose(now, self.rng)

    def greedy_action(self, s: AgentState, of_actions: bool) -> Action:
        """The first best, or for state values the target's likeliest. Nothing is drawn."""
        if of_actions:
            return first_largest(self.values.values(s), self.values.actions, s)
        chances = self.target.probabilities(s)
        return first_largest(chances, len(chances), s)

    def learn(
        self,
        now: AgentState,
        action: Action,
        reward: float,
        after: AgentState,
        terminated: bool,
        truncated: bool,
        next_action: int = -1,
        rho: float = math.nan,
        discount: float = math.nan,
    ) -> None:
        episode, ended = self.episode, terminated or truncated
        if math.isnan(rho):
            rho = self.ratio(now, action)
        if math.isnan(discount):
            discount = self.gamma.at(after)
        if self.rule.needs_next_action and next_action < 0 and not terminated:
            next_action = self.choose_early(now, after)
        alpha = self.alpha.advance(now, self.output_of(action), ended)
        t = Step(
            now,
            action,
            self.rewards.shaped(reward, episode.last_discount, episode.copy),
            after,
            max(next_action, 0),
            alpha,
            rho,
            episode.last_discount,
            self.lam.at(now),
            select(terminated, 0.0, discount),
            self.lam.at(after),
            episode.is_first,
            terminated,
            ended,
            episode.copy,
        )
        self.teach(t)
        self.behavior.advance(now, action, ended)
        self.outside += self.coder.is_outside(now.observation)
        self.coder.adapt(now, after)
        self.reward_scale = select(abs(reward) > self.reward_scale, abs(reward), self.reward_scale)
        episode.next_action, episode.last_discount, episode.is_first = next_action, discount, False
        if ended:
            self.end_episode()

    def teach(self, t: Step) -> None:
        self.rule.learn(t)

    def ratio(self, now: AgentState, action: Action) -> float:
        if not self.off_policy:
            return 1.0
        return self.target.probability(now, action) / self.behavior.probability(now, action)

    def choose_early(self, now: AgentState, after: AgentState) -> int:
        self.values.expect(now, after)
        return self.behavior.choose(after, self.rng)

    def output_of(self, action: Action) -> int:
        """State values have one weight where action values have one for each action."""
        return action if self.values.actions > 1 else 0

    def end_episode(self) -> None:
        self.episode.end()
        self.behavior.end_episode()


@kernel
class StrayingActor(Actor):
    """It often acts as its target never does, so the rule is compiled once more, for ρ = 0."""

    def ratio(self, now: AgentState, action: Action) -> float:
        chance = self.target.probability(now, action)  # The branch need not wait for a quotient.
        return chance / self.behavior.probability(now, action) if chance else 0.0

    def teach(self, t: Step) -> None:
        if t.rho:
            self.rule.learn(t)
        else:
            self.rule.learn(t.with_rho(0.0))


@kernel
class BoxActor(Actor):
    """Its actions are arrays. It has no use for ρ or the next action."""

    target: BoxPolicy  # type: ignore[assignment]
    _: KW_ONLY
    chosen: Floats
    """A copy, which outlasts whatever the rule asks of the policy."""

    def choose(self, now: AgentState) -> Action:
        action: Action = self.behavior.choose(now, self.rng)
        for k in range(len(self.chosen)):
            self.chosen[k] = action[k]
        return self.chosen

    def greedy_action(self, s: AgentState, of_actions: bool) -> Action:
        return self.target.greedy(s)

    def ratio(self, now: AgentState, action: Action) -> float:
        return 1.0

    def choose_early(self, now: AgentState, after: AgentState) -> int:
        return -1

    def output_of(self, action: Action) -> int:
        return 0

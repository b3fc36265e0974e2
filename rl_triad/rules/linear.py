"""An agent as a linear method: its mean update and its steps, by the most exact way there is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rl_triad.analysis import averaging
from rl_triad.analysis.case import MAX_TRACED, MAX_WEIGHTS, Case
from rl_triad.analysis.forms import Unreadable
from rl_triad.analysis.mean_updates import Endless, MeanUpdate
from rl_triad.analysis.reading import Reading
from rl_triad.analysis.transitions import Transitions
from rl_triad.identity import is_ours
from rl_triad.rules.builder import build
from rl_triad.rules.parts import Parts
from rl_triad.rules.reader import Subject, read
from rl_triad.rules.setup import Setup
from rl_triad.rules.trials import NotLinear, Trials


class PlainParts(Parts):
    """Its weights are always what their array holds, with no lazy bookkeeping."""

    @property
    def _has_plain_steps(self) -> bool:
        return False


def check_linear(setup: Setup) -> None:
    """Refuse what is plainly not linear, or too large, whatever the rule."""
    if not setup.features.is_linear:
        name = type(setup.features).__name__
        raise NotLinear(f"linear features are needed, and those of {name} are not")
    if setup.behavior is None or setup.defaults.has_own_policy:
        raise NotLinear(
            "it acts on its own values, so its update is not linear in them; give it a behavior"
        )
    if setup.width not in (None, setup.actions):
        raise NotLinear("it is not a linear method for the values of states or actions")
    check_weights(setup.coding.size)


def check_weights(size: int) -> None:
    if size > MAX_WEIGHTS:
        raise ValueError(
            f"a mean update is for at most {MAX_WEIGHTS:,} weights, not {size:,}; give fewer. "
            "With a table, TD is stable in expectation"
        )


def checked_case(case: Case) -> Case:
    task = case.task
    if abs(task.X).max() > 1e50:
        raise ValueError("features must be at most 1e50 in size")
    if not task.C.any():
        raise ValueError("features are zero in every state that the behaviour visits")
    if task.lam.any() and np.prod(task.X.shape) > MAX_TRACED:
        raise ValueError(f"with lam above 0, states × weights must be at most {MAX_TRACED:,}")
    return case


def case_of(setup: Setup, needed_by: str, **sampling: int) -> Case:
    check_linear(setup)
    chain = setup.chain(needed_by)
    return Case(chain, chain.all_features(setup.features), setup.gamma, setup.lam, **sampling)


@dataclass(frozen=True, eq=False)
class LinearRule:
    setup: Setup
    case: Case

    @property
    def on_pairs(self) -> bool:
        """Whether a rule for state values is applied to action values, as no agent can run it."""
        return self.case.chain.of_actions and not self.setup.of_actions

    @cached_property
    def subject(self) -> Subject:
        setup, chain = self.setup, self.case.chain
        if setup.is_expected or not isinstance(setup.alpha, float):
            sampled = setup.agent.replace(expected=False)
            is_scheduled = not isinstance(setup.alpha, float)
            setup = Setup(sampled.replace(alpha=1.0) if is_scheduled else sampled, setup.problem)
        parts = PlainParts(setup)
        actor = build(setup, parts=parts).actor
        policies = {
            id(parts.behavior_policy): chain.behavior,
            id(parts.target_policy): chain.target,
        }
        return Subject(actor, self.case, policies, self.on_pairs)

    @cached_property
    def transitions(self) -> Transitions:
        return self.case.transitions(self.subject.by_pair)

    def read(self, transitions: Transitions, alpha: float | None = None) -> Reading:
        actor = self.subject.actor
        is_own_target = id(actor.target) not in self.subject.policies
        if is_own_target or id(actor.behavior) not in self.subject.policies:
            raise Unreadable
        if transitions.reward_sd.any() and not self._is_linear_in_rewards:
            raise Unreadable  # The mean and variance of a noisy reward are not enough for it.
        return read(self.subject, transitions, alpha)

    @cached_property
    def _is_linear_in_rewards(self) -> bool:
        every = self.transitions
        low, usual, high = (
            read(self.subject, replace(every, reward=every.reward + k * every.reward_sd))
            for k in (-3, 0, 6)
        )
        return usual.is_between(low, high, 1 / 3)

    @cached_property
    def is_proportional(self) -> bool:
        """False if its steps are seen not to be in proportion to α, as implicit TD's are not."""
        if is_ours(type(self.setup.agent)) or self.setup.agent.is_extragradient:
            return True  # Or else their mean updates allow for it.
        if self._closed_form() is not None or self.exact_update is None:
            return True
        try:
            slow, *others = (self.read(self.transitions, a) for a in (None, 0.7, 1e3))
        except Unreadable:
            return True
        return all(other.is_between(slow, slow, 0.0) for other in others)

    @cached_property
    def is_memoryless(self) -> bool:
        """Whether each step is a known linear function of its transition alone."""
        try:
            return self.setup.is_sgd and self.read(self.transitions, 0.7).is_memoryless
        except Unreadable:
            return False

    @cached_property
    def has_infinite_variance(self) -> bool:
        """Whether its memory is known to have."""
        if self.case.is_sampled or self.case.is_cut:
            return False
        try:
            return not averaging.has_finite_variance(self.read(self.transitions))
        except Unreadable:
            return False

    @cached_property
    def exact_update(self) -> MeanUpdate | None:
        """With plain steps. On a sample, it is exact for that sample."""
        if (closed := self._closed_form()) is not None:
            return closed
        return self.update_at(None)

    def update_at(self, alpha: float | None) -> MeanUpdate | None:
        """The mean step over α, as read from the rule. With no `alpha`, as that falls to 0."""
        try:
            reading, is_cut = self.read(self.transitions, alpha), False
            if self.case.is_cut and not reading.is_memoryless:
                timed = self.case.timed(self.transitions)
                if timed is None or timed.nodes * reading.size > MAX_TRACED / 10:
                    is_cut = True
                else:
                    reading = self.read(timed, alpha)
            update = averaging.mean_update(reading)
        except Unreadable:
            return None
        is_extragradient = self.setup.agent.is_extragradient
        return update._replace(extragradient=is_extragradient, ignores_time_limit=is_cut)

    def _closed_form(self) -> MeanUpdate | None:
        """A subclass that brings a rule of its own does not inherit its parent's."""
        agent, case = self.setup.agent, self.case
        owners = [
            next(cls for cls in type(agent).__mro__ if name in vars(cls))
            for name in ("rule", "mean_update")
        ]
        if not issubclass(owners[1], owners[0]) or case.is_sampled or self.setup.replaces:
            return None
        try:
            update = agent.mean_update(case.task)
        except ValueError as error:
            raise Endless(str(error)) from None
        if update is None or not update.ignores_time_limit:
            return update
        return update._replace(ignores_time_limit=case.is_cut)

    @cached_property
    def update(self) -> MeanUpdate:
        exact = self.exact_update if self.setup.is_sgd else None
        return self.estimate() if exact is None else exact

    def estimate(self) -> MeanUpdate:
        check_weights(len(self.trials.weights) // 2)
        return self.trials.mean_update(self.setup.coding.size)

    @cached_property
    def trials(self) -> Trials:
        subject, modest = self.subject, 0.003 / self.setup.coding.squared_norm
        path = self.case.path(subject.by_pair)
        return Trials(subject.actor, path, self.case.chain.mdp.allowed, modest)

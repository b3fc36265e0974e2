"""A learner: one agent's weights on one problem."""

import math
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import index
from typing import SupportsFloat, SupportsIndex, cast

import numpy as np
from numpy.typing import ArrayLike

from rl_triad.approximation.linear import Stored
from rl_triad.approximation.observations import Observation
from rl_triad.compiled import ENV, Array, Block, Floats, kernels_under, stream
from rl_triad.envs.box import as_member, numbers_in
from rl_triad.envs.dynamics import Action
from rl_triad.envs.world import World
from rl_triad.identity.copies import Env
from rl_triad.learning import outside, rounds, saving, schema
from rl_triad.learning.bridge import BoxBridge, Bridge
from rl_triad.learning.inbox import NEXT, NOW, Courier, make_inbox
from rl_triad.learning.loop import EPISODE_CAP, Monitor, run_until
from rl_triad.learning.many_sources import ManySource, source_for
from rl_triad.learning.outside import Outside
from rl_triad.learning.rounds import CompiledCopies, OutsideCopies, loop_for
from rl_triad.learning.sources import GymSource, checked_ends
from rl_triad.learning.variables import Variables
from rl_triad.learning.views import Views
from rl_triad.metrics import Metric
from rl_triad.problems import as_problem
from rl_triad.rules.actor import Actor, Nothing
from rl_triad.rules.builder import build
from rl_triad.rules.settings import AgentSettings
from rl_triad.rules.setup import Setup
from rl_triad.settings import checks
from rl_triad.settings.characters import for_stdout
from rl_triad.settings.files import PathLike

DIVERGENCE = 1e6
"""Weights have diverged once they pass this many times their initial size and the rewards'."""

_FLAGS = (False, True)


def has_diverged(peak: ArrayLike, initial_scale: ArrayLike, reward_scale: ArrayLike) -> Array:
    scale = np.maximum(initial_scale, reward_scale)
    # From zeros and before any reward, only an exploration bonus can have moved the weights.
    return ~(np.asarray(peak) <= DIVERGENCE * np.where(scale > 0, scale, 1.0))


class Learner(Views):
    """Made by `agent.start(problem, seed)`. Call `learn`, or drive it with `act` and `update`."""

    def __init__(
        self, agent: AgentSettings, problem: object, seed: int = 0, metrics: Sequence[Metric] = ()
    ) -> None:
        self.agent = agent
        self.seed = checks.checked("seed", checks.whole(0), seed)
        self._given = as_problem(problem)
        self.setup = setup = Setup(agent, self._given.for_seed(self.seed))
        self.problem = setup.problem
        self.actor = actor = build(setup, self.seed).actor
        self.gauges = {metric: found for metric in metrics if (found := metric.gauge(setup, actor))}
        monitor = Monitor.of(actor.values, list(self.gauges.values()), self.seed)
        run = loop_for(setup, actor, monitor, False, np.zeros(1, np.int64), None)
        inbox, actions = make_inbox(setup), setup.actions
        masks, answers = np.ones(2 * actions, bool), np.zeros(actions)
        has_policies = setup.target is not None and setup.behavior is not None
        checks_actions = actor.off_policy or (has_policies and not setup.defaults.has_own_policy)
        self._bridge = bridge = (Bridge if setup.box is None else BoxBridge)(
            actions, setup.of_actions, actor, inbox, masks, answers, monitor, run, checks_actions
        )
        if isinstance(run.world, World):
            run.world.rng = stream(self.seed, ENV)
        self.block = block = Block(bridge)
        if not isinstance(actor.networks, Nothing):
            block.bind(Actor.seed, 0, part=actor)(self.seed)
        if isinstance(run.world, CompiledCopies):
            block.bind(CompiledCopies.seed, 0, part=run.world)(self.seed)
        self.run = block.live(run)
        """The loop. On a compiled problem it has its own world, and leaves the environment be."""
        self.source: GymSource | ManySource | None = None
        self._actions, self._box = actions, setup.box
        self._first_action = int(self.problem.action_space.start) if setup.box is None else 0
        vectors = block.fields(inbox).get("vectors")
        self._courier = Courier(setup, vectors, block.view(bridge, "masks"))
        self._answers = block.view(bridge, "answers")
        mdp = self.problem.mdp if self.problem.model is not None else None
        self._allowed = mdp.allowed if mdp is not None and not mdp.allowed.all() else None
        self.is_interrupted = False
        """Whether the episode that `learn` was in can no longer be carried on."""
        self._env_mark: object = None
        self._lock = threading.RLock()
        self._variables = Variables(block, actor, setup.coding)

    def learn(self, episodes: int | None = None, steps: int | None = None) -> Learner:
        """Interact for so many more episodes or steps. A second call carries on from the first."""
        if (episodes is None) == (steps is None):
            raise ValueError("give either episodes or steps")
        unit, given = ("steps", steps) if episodes is None else ("episodes", episodes)
        amount, run = checks.checked(unit, checks.whole(0, 2**60), given), self.run
        cut_before = run.cut
        if self.problem.model is None and self.source is None:
            env = cast(Env, self.problem.env)
            self.connect(source_for(self.problem, env, self.seed, self.setup.copies))
        if self.source and _progress_of(self.source.env) != self._env_mark:
            self.is_interrupted = True
        for _ in self.until(unit, getattr(run, unit) + amount) if amount else ():
            if threading.active_count() > 1:
                time.sleep(1e-5)  # So that another thread's question gets its turn.
        if self.source:
            self._env_mark = _progress_of(self.source.env)
        if cut := run.cut - cut_before:
            warnings.warn(f"{cut} episodes were cut at {EPISODE_CAP:,} steps", stacklevel=2)
        return self

    def until(self, unit: str, mark: int) -> Iterator[None]:
        """Learn up to that count of steps or episodes, with a pause now and then."""
        run = self.run
        if self.is_interrupted:
            self.end_episode()
            run.in_episode = False

        def advance(fuel: int) -> None:
            with self._lock:
                self.is_interrupted = True  # It stays so if the environment raises an error.
                if self.source:
                    self.source.limit = run.world.limit
                    self._operator.attend(self._resume, fuel)
                else:
                    self._resume(fuel)
                self.is_interrupted = False

        return run_until(run, advance, unit, mark, self.problem)

    def connect(self, source: GymSource | ManySource) -> None:
        """Have the loop step this source, on a problem that does not compile."""
        self.source, world = source, self._bridge.run.world
        if isinstance(source, GymSource):
            self._operator = outside.connect(self.block, cast(Outside, world), self.setup, source)
        else:
            copies = cast(OutsideCopies, world)
            self._operator = rounds.connect(self.block, copies, self.setup, source)

    def reseed(self, seed: int) -> None:
        """Carry on from these weights with the random stream of another seed, in a new episode."""
        self.block.bind(Actor.reseed, 0, part=self.actor)(seed)
        self.end_episode()

    def act(
        self, observation: Observation, mask: ArrayLike | None = None, greedy: bool = False
    ) -> Action:
        """The next action. A `greedy` one is the first best or the mean, and changes nothing."""
        if self._box is not None:
            with self._lock:
                (self._greedy if greedy else self._act)(*self._show(observation, mask, NOW))
                return as_member(self._box, self._answers)
        if greedy:
            with self._lock:
                return self._greedy(*self._show(observation, mask, NOW)) + self._first_action
        state, masked = self._show(observation, mask, NOW)
        return self._act(state, masked) + self._first_action

    def update(
        self,
        observation: Observation,
        action: Action,
        reward: SupportsFloat,
        next_observation: Observation,
        terminated: bool,
        truncated: bool = False,
        *,
        mask: ArrayLike | None = None,
        next_mask: ArrayLike | None = None,
        next_action: SupportsIndex | None = None,
        rho: float | None = None,
        discount: float | None = None,
        duration: float = 1.0,
    ) -> None:
        """Learn from one transition. Its discount is `discount`, or else γ to the `duration`."""
        if type(reward) is not float or not math.isfinite(reward):
            reward = _checked_reward(reward)
        if terminated not in _FLAGS or truncated not in _FLAGS:
            checked_ends(terminated, truncated)
        if next_action is not None and self._box is not None:
            raise ValueError("next_action needs discrete actions")
        state, masked = self._show(observation, mask, NOW)
        next_state, next_masked = self._show(next_observation, next_mask, NEXT)
        self.is_interrupted = True
        self._update(
            state,
            masked,
            self._action_number(action),
            reward,
            next_state,
            next_masked,
            terminated,
            truncated,
            -1 if next_action is None else self._action_number(next_action),
            math.nan if rho is None else self._checked_rho(rho),
            math.nan if discount is None else checks.checked("discount", checks.fraction, discount),
            1.0 if duration == 1 else checks.checked("duration", checks.non_negative, duration),
        )

    def end_episode(self) -> None:
        """Forget the episode in progress, as when it is abandoned: this clears the traces."""
        self.is_interrupted = True
        with self._lock:
            self.block.bind(Actor.end_episode, part=self.actor)()

    def q(self, observation: Observation) -> Floats:
        """The value of each action."""
        if not self.setup.of_actions or self.setup.defaults.has_preferences:
            raise ValueError(f"{self.setup.name} learns no action values; call v or probabilities")
        with self._lock:
            self._write_values(*self._show(observation, None, NOW))
            return self._answers.copy()

    def v(self, observation: Observation, mask: ArrayLike | None = None) -> float:
        """The state's value. For control agents, that of its best allowed action."""
        if not self.setup.defaults.has_values:
            raise ValueError(f"{self.setup.name} learns a policy, and no values")
        with self._lock:
            return self._value(*self._show(observation, mask, NOW))

    def probabilities(self, observation: Observation, mask: ArrayLike | None = None) -> Floats:
        """The chance that the learner's behaviour takes each action."""
        if self._box is not None:
            raise ValueError("probabilities needs discrete actions; act(greedy=True) is the mean")
        with self._lock:
            self._write_probabilities(*self._show(observation, mask, NOW))
            return self._answers.copy()

    @property
    def weights(self) -> Floats:
        """A copy of the weights: (feature,), or (feature, action) for action values."""
        with self._lock:
            return self._variables.weights()

    @property
    def variables(self) -> dict[str, Array | float]:
        """Copies of what the rule keeps: numbers, arrays, traces, vectors and other weights."""
        with self._lock:
            return self._variables.of_rule()

    @property
    def diverged(self) -> bool:
        with self._lock:
            rewards = self.block.view(self.actor, "reward_scale")
            return bool(has_diverged(self._peak(), self.setup.initial_scale, rewards))

    def save(self, path: PathLike) -> None:
        """Write everything that `rl_triad.load_learner` needs to carry on exactly from here."""
        saving.write(path, *self.saved())

    def saved(self) -> tuple[dict[str, object], dict[str, Array]]:
        with self._lock:
            return saving.contents(self.agent, self.problem, self.seed, self.weights, self._state())

    def _state(self) -> dict[str, Array]:
        with self._lock:
            return schema.state_of(self.block) | {"interrupted": np.array(self.is_interrupted)}

    def restore(self, state: dict[str, Array], is_same_world: bool) -> None:
        """Take on a saved state. An episode from another world is left behind."""
        schema.restore(self.block, state, is_same_world)
        for part in kernels_under(self.actor):
            if isinstance(part, Stored) and type(part).forget is not Stored.forget:
                self.block.bind(type(part).forget, part=part)()
        self.is_interrupted = bool(state["interrupted"]) or not is_same_world

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.agent, self._given, self.seed), self._state()

    def __setstate__(self, state: dict[str, Array]) -> None:
        self.restore(state, is_same_world=True)

    def __repr__(self) -> str:
        return for_stdout(f"<Learner: {self.agent} on {self.problem.name}>")

    def _show(
        self, observation: Observation, mask: ArrayLike | None, place: int
    ) -> tuple[int, bool]:
        """Put an observation and its mask where the compiled code looks for them."""
        state = self._courier.observation(observation, place)
        if mask is None and self._allowed is not None:
            mask = self._allowed[state]
        if mask is None:
            return state, False
        self._courier.mask(mask, place)
        return state, True

    def _checked_rho(self, rho: object) -> float:
        if self.actor.rule.is_on_policy and rho != 1:
            raise ValueError(
                f"{self.setup.name} learns only on-policy here, and has no use for rho; "
                "for logged data, try QLearning, or ExpectedSarsa with a target"
            )
        return checks.checked("rho", checks.non_negative, rho)

    def _action_number(self, action: Action) -> int:
        if self._box is not None:
            self._answers[:] = numbers_in(self._box, action)
            return 0
        try:
            number = index(action) - self._first_action
        except TypeError:
            number = -1
        if not 0 <= number < self._actions:
            raise ValueError(f"the action {action!r} is not in {self.problem.action_space}")
        return number

    @cached_property
    def _peak(self) -> Callable[[], float]:
        return self.block.bind(Bridge.peak)

    @cached_property
    def _resume(self) -> Callable[[int], int]:
        return self.block.bind(Bridge.resume, 0, long=self.problem.model is not None)

    @cached_property
    def _act(self) -> Callable[[int, bool], int]:
        return self.block.bind(type(self._bridge).act, 0, False)

    @cached_property
    def _update(self) -> Callable[..., None]:
        example = 0, False, 0, 0.0, 0, False, False, False, 0, 0.0, 0.0, 0.0
        return self.block.bind(Bridge.update, *example)

    @cached_property
    def _greedy(self) -> Callable[[int, bool], int]:
        return self.block.bind(type(self._bridge).greedy_action, 0, False)

    @cached_property
    def _value(self) -> Callable[[int, bool], float]:
        return self.block.bind(Bridge.value, 0, False)

    @cached_property
    def _write_values(self) -> Callable[[int, bool], None]:
        return self.block.bind(Bridge.write_values, 0, False)

    @cached_property
    def _write_probabilities(self) -> Callable[[int, bool], None]:
        return self.block.bind(Bridge.write_probabilities, 0, False)


def _checked_reward(reward: SupportsFloat) -> float:
    try:
        if math.isfinite(reward):
            return float(reward)
    except OverflowError, TypeError:
        pass
    raise ValueError(f"the reward is {reward!r:.60}, and not a finite number")


def _progress_of(env: Env) -> object:
    """Something that changes when anyone else resets or steps `env`."""
    elapsed = env.has_wrapper_attr("_elapsed_steps") and env.get_wrapper_attr("_elapsed_steps")
    return elapsed, env.np_random.bit_generator.state

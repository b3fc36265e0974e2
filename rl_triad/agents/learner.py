"""A learner: one agent's weights on one problem."""

import math
import warnings
from functools import cached_property
from operator import index
from typing import Any

import numpy as np

from rl_triad.agents.actor import Actor
from rl_triad.agents.base import Agent
from rl_triad.agents.desk import NEXT, NOW, Desk, StateInbox, VectorInbox, write_weights
from rl_triad.agents.foreign import Driven, GymWorld, NoProbe
from rl_triad.agents.loop import EPISODE_CAP, Probe, episode_cap, make_run, slices
from rl_triad.agents.parts import Parts
from rl_triad.analysis.gauges import linked
from rl_triad.approximation.linear import Stored
from rl_triad.approximation.observations import States
from rl_triad.compiled import ENV, Block, Floats, stream
from rl_triad.envs.world import NO_LIMIT
from rl_triad.problems import as_problem
from rl_triad.settings import checks
from rl_triad.settings.files import PathLike

DIVERGENCE = 1e6
"""Weights have diverged once they pass this many times their initial size and the rewards'."""

_FLAGS = (False, True)


def has_diverged(peak: Any, initial_scale: Any, reward_scale: Any) -> Any:
    scale = np.maximum(initial_scale, reward_scale)
    # From zeros and before any reward, only an exploration bonus can have moved the weights.
    return ~(np.asarray(peak) <= DIVERGENCE * np.where(scale > 0, scale, 1.0))


class Learner:
    """Made by `agent.start(problem, seed)`. Call `learn`, or drive it with `act` and `update`."""

    def __init__(self, agent: Agent, problem: Any, seed: int = 0, gauges: Any = ()) -> None:
        self.agent = agent
        self.seed = checks.checked("seed", checks.whole(0), seed)
        self.parts = parts = Parts(agent, as_problem(problem).for_seed(self.seed), self.seed)
        self.problem = parts.problem
        actor, actions, observations = parts.actor, parts.actions, self.problem.observations
        self.probe = Probe(actor, linked(list(gauges)), len(gauges), np.zeros(len(gauges) + 1))
        run: Any = 0
        if self.problem.model is not None:
            world = self.problem.world()
            world.rng = stream(self.seed, ENV)
            run = make_run(world, actor, self.probe, False, np.zeros(1, np.int64))
        is_discrete = isinstance(observations, States)
        size = getattr(observations, "dimensions", 0)
        self._desk = desk = Desk(
            actions,
            parts.of_actions,
            actor,
            StateInbox() if is_discrete else VectorInbox(size, np.zeros(3 * size)),
            np.ones(2 * actions, bool),
            np.zeros(actions),
            self.probe,
            run,
        )
        self.block = block = Block(desk)
        self._actions, self._first_action = actions, int(self.problem.action_space.start)
        self._number = observations.number if isinstance(observations, States) else None
        self._vectors = (
            [] if is_discrete else list(block.view(desk.inbox, "vectors").reshape(3, -1))
        )
        self._masks = list(block.view(desk, "masks").reshape(2, -1))
        self._answers = block.view(desk, "answers")
        model: Any = self.problem.model
        self._allowed = model.allowed if is_discrete and run and run.world.masked else None
        self._was_updated_by_hand = False
        self._python_run: Any = None
        self._env_mark: Any = None

    def learn(self, episodes: int | None = None, steps: int | None = None) -> "Learner":
        """Interact for so many more episodes or steps. A second call carries on from the first."""
        if (episodes is None) == (steps is None):
            raise ValueError("give either episodes or steps")
        by_episode = episodes is not None
        unit, amount = ("episodes", episodes) if by_episode else ("steps", steps)
        amount = checks.checked(unit, checks.whole(0, 2**60), amount)
        cap = episode_cap(self.problem, by_episode) or NO_LIMIT
        if amount:
            compiles = self.problem.model is not None
            cut = (self._learn_compiled if compiles else self._learn_in_python)(unit, amount, cap)
            if cut:
                warnings.warn(f"{cut} episodes were cut at {EPISODE_CAP:,} steps", stacklevel=2)
        return self

    def act(self, observation: Any, mask: Any = None, greedy: bool = False) -> int:
        """The next action. A `greedy` one is the first best, and leaves the learner as it was."""
        state, masked = self._show(observation, mask, NOW)
        return (self._greedy if greedy else self._act)(state, masked) + self._first_action

    def update(
        self,
        observation: Any,
        action: Any,
        reward: Any,
        next_observation: Any,
        terminated: bool,
        truncated: bool = False,
        *,
        mask: Any = None,
        next_mask: Any = None,
        next_action: Any = None,
        rho: float | None = None,
        discount: float | None = None,
        duration: float = 1.0,
    ) -> None:
        """Learn from one transition. Its discount is `discount`, or else γ to the `duration`."""
        if type(reward) is not float or not math.isfinite(reward):
            reward = _checked_reward(reward)
        if terminated not in _FLAGS or truncated not in _FLAGS:
            raise ValueError(f"expected True or False twice, not {(terminated, truncated)!r:.80}")
        state, masked = self._show(observation, mask, NOW)
        next_state, next_masked = self._show(next_observation, next_mask, NEXT)
        self._was_updated_by_hand = True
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
        self._was_updated_by_hand = True
        self.block.bind(Actor.end_episode, part=self.parts.actor)()

    def q(self, observation: Any) -> Floats:
        """The value of each action."""
        if not self.parts.of_actions or self.parts.setting("has_preferences"):
            raise ValueError(f"{self.parts.name} learns no action values; call v or probabilities")
        self._write_values(*self._show(observation, None, NOW))
        return self._answers.copy()

    def v(self, observation: Any, mask: Any = None) -> float:
        """The state's value. For control agents, that of its best allowed action."""
        return self._value(*self._show(observation, mask, NOW))

    def probabilities(self, observation: Any, mask: Any = None) -> Floats:
        """The chance that the learner's behaviour takes each action."""
        self._write_probabilities(*self._show(observation, mask, NOW))
        return self._answers.copy()

    @property
    def weights(self) -> Floats:
        """A copy of the weights: (feature,), or (feature, action) for action values."""
        coding = self.parts.coding
        weights = self._weights_of(self.parts.values, coding.size)
        return (weights if coding.shown is None else weights[coding.shown]).reshape(coding.shape)

    @property
    def variables(self) -> dict[str, Any]:
        """Copies of what else the rule keeps, such as `h`, `followon` or `average_reward`."""
        rule, found = self.parts.actor.rule, {}
        for name, value in vars(rule).items():
            if isinstance(value, Stored) and value is not self.parts.values and name[0] != "_":
                found[name] = self._weights_of(value, len(value.snapshot()))
            elif type(value) is float:
                found[name] = self.block.view(rule, name).item()
        return found

    def _weights_of(self, approximator: Any, size: int) -> Floats:
        weights = np.zeros(size)
        self.block.bind(write_weights, weights, part=approximator)(weights)
        return weights

    def watcher(self) -> Any:
        """A function that shows a step's (observation, mask) and action to the gauges."""
        watch = self.block.bind(Desk.watch, 0, False, 0)
        return lambda now, action: watch(
            *self._show(now[0], now[1], NOW), self._action_number(action)
        )

    @property
    def diverged(self) -> bool:
        self.block.bind(Probe.read, part=self.probe)()
        rewards = self.block.view(self.parts.actor, "reward_scale")
        peak = self.block.view(self.probe, "peak")
        return bool(has_diverged(peak, self.parts.initial_scale, rewards))

    def save(self, path: PathLike) -> None:
        """Write everything that `rl_triad.load_learner` needs to carry on exactly from here."""
        from rl_triad.agents.saving import save_learner

        save_learner(self, path)

    def __reduce__(self) -> Any:
        return type(self), (self.agent, self.problem, self.seed), self.state()

    def state(self) -> dict[str, Any]:
        return self.block.state() | {"updated_by_hand": np.array(self._was_updated_by_hand)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, view in self.block.state().items():
            view[...] = state[name]
        self._was_updated_by_hand = bool(state["updated_by_hand"])

    def __repr__(self) -> str:
        return f"<Learner: {self.agent} on {self.problem.name}>"

    def _show(self, observation: Any, mask: Any, place: int) -> tuple[int, bool]:
        """Put an observation and its mask where the compiled code looks for them."""
        state = 0
        if self._number is not None:
            state = self._number(observation)
            if mask is None and self._allowed is not None:
                mask = self._allowed[state]
        else:
            vector = self._vectors[place]
            try:
                is_flat = getattr(observation, "shape", None) == vector.shape
                vector[...] = observation if is_flat else np.reshape(observation, vector.shape)
            except (TypeError, ValueError):
                space = self.problem.observations.space
                raise ValueError(f"the observation {observation!r:.80} is not in {space}") from None
        if mask is None:
            return state, False
        mask = np.asarray(mask)
        is_binary = mask.dtype.kind in "biu" or np.isin(mask, _FLAGS).all()
        if mask.shape != (self._actions,) or not is_binary:
            raise ValueError(f"a mask has a 0 or 1 for each of {self._actions} actions")
        self._masks[place][...] = mask
        return state, True

    def _checked_rho(self, rho: Any) -> float:
        if self.parts.actor.rule.is_on_policy and rho != 1:
            raise ValueError(
                f"{self.parts.name} learns only on-policy here, and has no use for rho; "
                "for logged data, try QLearning, or ExpectedSarsa with a target"
            )
        return checks.checked("rho", checks.non_negative, rho)

    def _action_number(self, action: Any) -> int:
        try:
            number = index(action) - self._first_action
        except TypeError:
            number = -1
        if not 0 <= number < self._actions:
            raise ValueError(f"the action {action!r} is not in {self.problem.action_space}")
        return number

    def _learn_compiled(self, unit: str, amount: int, cap: int) -> int:
        """The world is the learner's own, so using the environment in between disturbs nothing."""
        run, world = self._run_fields
        if self._was_updated_by_hand:
            self.end_episode()
            run["in_episode"][()] = self._was_updated_by_hand = False
        run["by_episode"][()], run["marks"][0] = unit == "episodes", int(run[unit]) + amount
        run["point"][()] = run["cut"][()] = 0
        world["cap"][()], world["limit"][()] = cap, min(cap, self.problem.limit or NO_LIMIT)
        for _ in slices(self._resume):
            if run["point"]:
                break
        return int(run["cut"])

    def _learn_in_python(self, unit: str, amount: int, cap: int) -> int:
        env: Any = self.problem.env
        if self._python_run is None:
            world = GymWorld(env, self.seed, cap)
            self._python_run = make_run(world, Driven(self), NoProbe(), False, np.zeros(1, int))
        run = self._python_run
        if self._was_updated_by_hand or _progress_of(env) != self._env_mark:
            self.end_episode()
            run.in_episode = False
        run.by_episode, run.marks[0] = unit == "episodes", getattr(run, unit) + amount
        run.point, run.cut, run.world.cap = 0, 0, cap
        run.advance(NO_LIMIT)
        self._env_mark, self._was_updated_by_hand = _progress_of(env), False
        return run.cut

    @cached_property
    def _run_fields(self) -> tuple[Any, Any]:
        return self.block.fields(self._desk.run), self.block.fields(self._desk.run.world)

    @cached_property
    def _resume(self) -> Any:
        return self.block.bind(Desk.resume, 0, long=True)

    @cached_property
    def _act(self) -> Any:
        return self.block.bind(Desk.act, 0, False)

    @cached_property
    def _update(self) -> Any:
        example = 0, False, 0, 0.0, 0, False, False, False, 0, 0.0, 0.0, 0.0
        return self.block.bind(Desk.update, *example)

    @cached_property
    def _greedy(self) -> Any:
        return self.block.bind(Desk.greedy_action, 0, False)

    @cached_property
    def _value(self) -> Any:
        return self.block.bind(Desk.value, 0, False)

    @cached_property
    def _write_values(self) -> Any:
        return self.block.bind(Desk.write_values, 0, False)

    @cached_property
    def _write_probabilities(self) -> Any:
        return self.block.bind(Desk.write_probabilities, 0, False)


def _checked_reward(reward: Any) -> float:
    try:
        if math.isfinite(reward):
            return float(reward)
    except (OverflowError, TypeError):
        pass
    raise ValueError(f"the reward is {reward!r:.60}, and not a finite number")


def _progress_of(env: Any) -> Any:
    """Something that changes when anyone else resets or steps `env`."""
    elapsed = env.has_wrapper_attr("_elapsed_steps") and env.get_wrapper_attr("_elapsed_steps")
    return elapsed, env.np_random.bit_generator.state

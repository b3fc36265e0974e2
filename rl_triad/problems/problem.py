"""A problem: what agents, planners and the runner need to know of an environment."""

import copy
import dataclasses
import hashlib
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from rl_triad.approximation.observations import Observations, States, Vectors, observations
from rl_triad.envs.adapters import make_env, observation_space
from rl_triad.envs.atari import Atari, VectorEnv
from rl_triad.envs.box import box_of
from rl_triad.envs.dynamics import Dynamics
from rl_triad.envs.world import World, make_world
from rl_triad.identity import fingerprint, reach
from rl_triad.identity.copies import Copier, Env, wrappers
from rl_triad.identity.origins import versions
from rl_triad.identity.randomness import generators_in, global_generators, seed_all, seeded
from rl_triad.mdp import FiniteMDP
from rl_triad.mdp.toy_text import TRANSPARENT, from_env, is_patched, opaque_wrapper

DEFAULT_GAMMA = 0.99
MEMORY = 10_000
_NOT_OF_THE_PROCESS = {"draw", "features", "initial", "initial_q"}


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    name: str
    model: FiniteMDP | Dynamics | None
    """What compiled code can step. Without one, `env` is stepped through its Python interface."""
    env: Env | None = None
    """Someone else's environment. With a `model` too, the two give the same numbers."""
    limit: int | None = None
    masks: bool = True
    """Whether agents are told which actions the environment forbids."""
    scoring_gamma: float | None = None
    """What behaviour is judged by, where the problem has no γ of its own."""
    states: Observations | None = None
    """Its observations, where a Box is seen as numbered states, or the reverse."""

    def __post_init__(self) -> None:
        if isinstance(self.model, FiniteMDP) and (horizon := self.model.time_limit):
            object.__setattr__(self, "limit", min(horizon, self.limit or horizon))

    @cached_property
    def observations(self) -> Observations:
        if self.env is not None:
            seen = self.states or observations(self.env.observation_space)
            if (
                isinstance(seen, Vectors)
                and seen.is_box
                and self.env.has_wrapper_attr("stack_size")
            ):
                frames = self.env.get_wrapper_attr("stack_size")
                seen.stacked = frames if seen.space.shape[:1] == (frames,) else 1
            return seen
        assert self.model is not None
        return observations(observation_space(self.model), getattr(self.model, "usual_range", None))

    @cached_property
    def box(self) -> spaces.Box | None:
        """The space of its actions, if they are vectors of real numbers."""
        space = box_of(self.model) if self.env is None else self.env.action_space
        return space if isinstance(space, spaces.Box) and space.dtype.kind == "f" else None

    @property
    def action_size(self) -> int:
        """How many actions there are or, in a Box, how many numbers make one."""
        return self.actions if self.box is None else self.box.low.size

    @cached_property
    def action_space(self) -> spaces.Discrete[Any]:
        """For whatever needs discrete actions, and so it refuses any others."""
        if self.box is not None:
            raise ValueError(
                f"this needs discrete actions, but {self.name} has {self.box}; Reinforce, "
                "ActorCritic, StreamAC and CrossEntropy learn on a Box, and "
                "gymnasium.wrappers.DiscretizeAction makes one discrete"
            )
        if self.model is not None:
            return spaces.Discrete(self.model.actions)
        assert self.env is not None
        if not isinstance(self.env.action_space, spaces.Discrete):
            is_box = isinstance(self.env.action_space, spaces.Box)
            wrapper = "DiscretizeAction" if is_box else "TransformAction"
            raise ValueError(
                f"these agents choose among discrete actions, but {self.name} has "
                f"{self.env.action_space}; gymnasium.wrappers.{wrapper} can give it those"
            )
        return self.env.action_space

    @cached_property
    def actions(self) -> int:
        return int(self.action_space.n)

    @cached_property
    def _table(self) -> FiniteMDP | str:
        if self.model is not None or self.env is None:
            return self.model if isinstance(self.model, FiniteMDP) else "its states are continuous"
        try:
            return from_env(self.env)
        except ValueError as error:
            return str(error)

    @cached_property
    def mdp(self) -> FiniteMDP | None:
        """The exact model, if there is one. Its answers are rewards, as agents are paid."""
        return None if isinstance(self._table, str) else self._table.in_rewards()

    @property
    def why_no_model(self) -> str | None:
        return self._table if isinstance(self._table, str) else None

    @property
    def is_wrapped(self) -> bool:
        """Whether some wrapper could change what an agent sees."""
        return self.env is not None and opaque_wrapper(wrappers(self.env)) is not None

    @property
    def changes_rewards(self) -> bool:
        layers = wrappers(self.env) if self.env else []
        return any(
            isinstance(layer, gym.RewardWrapper | gym.wrappers.NormalizeReward) for layer in layers
        )

    def counted(self, most: int) -> Problem:
        """With observations as numbered states, if they are whole and no more than `most`."""

        def make() -> Problem:
            seen = self.observations
            states = seen.as_states(most) if isinstance(seen, Vectors) else None
            return dataclasses.replace(self, states=states) if states and not self.model else self

        return self.remember(("counted", most), make)

    def uncounted(self, most: int) -> Problem:
        """With discrete observations as a vector of their parts, if there are more than `most`."""
        seen = self.observations
        if self.model or not isinstance(seen, States) or seen.count <= most:
            return self
        return self.remember(
            "uncounted", lambda: dataclasses.replace(self, states=Vectors(seen.space))
        )

    def unmasked(self) -> Problem:
        if self.env is not None:
            return dataclasses.replace(self, model=self.model and from_env(self.env), masks=False)
        if self.mdp is None or self.mdp.allowed.all():
            return self
        if not self.mdp.lenient:
            raise ValueError(f"{self.name} cannot take a forbidden action, so it needs its masks")
        return Problem(self.name, None, self.make_env(), self.limit, masks=False)

    @cached_property
    def terminates(self) -> bool | None:
        """Whether episodes can end by themselves. None for an environment that does not tell."""
        if self.mdp is not None:
            return bool(self.mdp.ending.any())
        return None if self.model is None else self.model.ends  # type: ignore[union-attr]

    @property
    def ends(self) -> bool:
        """Whether episodes may end. Someone else's environment gets the benefit of the doubt."""
        return bool(self.limit or self.model is None or self.terminates)

    @property
    def draws(self) -> bool:
        """Whether each run draws part of the model."""
        return isinstance(self.model, FiniteMDP) and self.model.draw is not None

    @property
    def defaults(self) -> Any:
        """The model that holds the problem's defaults, under any wrappers."""
        return self.model if self.env is None else getattr(self.env.unwrapped, "model", None)

    def default(self, setting: str) -> Any:
        """The problem's own `gamma`, `features`, `target`, `behavior` or `initial`, or None."""
        # A wrapper may have changed the observations that the other defaults speak of.
        is_valid = self.env is None or setting == "gamma" or self._sees_model_states()
        return getattr(self.defaults, setting, None) if is_valid else None

    @property
    def yardstick(self) -> float:
        """The one γ by which every agent's behaviour is judged, whatever its own."""
        choices = self.default("gamma"), self.scoring_gamma, DEFAULT_GAMMA
        return next(gamma for gamma in choices if gamma is not None)

    def _sees_model_states(self) -> bool:
        assert self.env is not None
        return self.env.observation_space == self.env.unwrapped.observation_space and (
            self.env.action_space == self.env.unwrapped.action_space
        )

    def for_seed(self, seed: int) -> Problem:
        if not self.draws:
            return self
        own: Any = self.model

        def make() -> Problem:
            drawn = dataclasses.replace(self, model=(model := own.for_seed(seed)))
            names = {field.name for field in dataclasses.fields(own)} - _NOT_OF_THE_PROCESS
            if all(getattr(model, name) is getattr(own, name) for name in names):
                vars(drawn)["_process"] = self
            return drawn

        return self.remember(("seed", seed), make)

    @property
    def process(self) -> Problem:
        """One that moves and pays alike, which runs that draw only their features all share."""
        return vars(self).get("_process", self)

    def remember[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, kept for the other settings of a sweep."""
        memory = vars(self).setdefault("_memory", {})
        found = memory.get(key)
        if found is None:
            if len(memory) >= MEMORY:
                memory.clear()
            found = memory[key] = make()
        return found

    def world(self, cap: int | None = None) -> World:
        """A simulator for compiled code. `cap` is for problems with no time limit of their own."""
        world = copy.copy(self.process._world)
        if cap:
            world.limit = world.cap = cap
        return world

    @cached_property
    def _world(self) -> World:
        assert self.model is not None
        return make_world(self.model, self.limit, always_draws=self.env is not None)

    def make_env(self, render_mode: str | None = None) -> Env:
        """A Gymnasium environment that shares nothing with any other."""
        if self.env is not None:
            return self._copier.copy()
        assert self.model is not None
        env = make_env(self.model, render_mode)
        return gym.wrappers.TimeLimit(env, self.limit) if self.limit else env

    def native_vector_env(self, copies: int) -> VectorEnv | None:
        """So many copies in one, if the environment has such a form and has not been altered."""
        assert self.env is not None
        core = self.env.unwrapped
        if self.is_wrapped or is_patched(core):
            return None
        if isinstance(core, Atari):
            return core.vector(copies) if self.limit is None else None
        spec = core.spec and gym.registry.get(core.spec.id)
        if (
            not (spec and spec.vector_entry_point and self.limit and self._is_as_made())
            or self.notes
        ):
            return None
        envs = gym.make_vec(cast(EnvSpec, self.env.spec), copies, "vector_entry_point")
        is_next_step = envs.metadata.get("autoreset_mode") == gym.vector.AutoresetMode.NEXT_STEP
        is_alike = envs.single_observation_space == self.env.observation_space
        return envs if is_next_step and is_alike else None

    def _is_as_made(self) -> bool:
        assert self.env is not None
        assert self.env.spec is not None
        fresh = dataclasses.replace(self, env=gym.make(self.env.spec))
        return fresh.digest == self.digest and self.limit == self.env.spec.max_episode_steps

    def seeded_env(self, seeds: np.random.SeedSequence) -> Env:
        """As `make_env`, with every generator that it holds on a stream from `seeds`."""
        if self.env is not None:
            return self._copier.copy(seeds)
        env = self.make_env()
        seed_all([env.action_space.np_random], seeds)
        return env

    @cached_property
    def _copier(self) -> Copier[Env]:
        assert self.env is not None
        return Copier(self.env)

    @cached_property
    def digest(self) -> str:
        """Changes whenever the problem's code or content does."""
        if self.env is None or self.model is not None:
            found = reach(self.model, self.env is None, self.limit)
            return fingerprint(found.digest, versions(found.their_packages), self.scoring_gamma)
        # Reset, an environment forgets how it was last used. What then differs is only a clock.
        first, second = (reach(self._just_reset()) for _ in range(2))
        facts = first.facts
        if len(facts) == len(second.facts):
            facts = [fact for fact, other in zip(facts, second.facts, strict=True) if fact == other]
        return fingerprint(
            facts, versions(first.their_packages), self.limit, self.masks, self.scoring_gamma
        )

    def _just_reset(self) -> list[object]:
        seeds = np.random.SeedSequence(0)
        with seeded([*global_generators(), *self.lasting_generators], seeds):
            env = self.seeded_env(seeds)
            env.reset(seed=0)
        layers = [layer for layer in wrappers(env) if type(layer) not in TRANSPARENT]
        unused = ("env", "_cached_spec", "_np_random_seed")
        return [
            (type(layer), {k: v for k, v in sorted(vars(layer).items()) if k not in unused})
            for layer in (*layers, env.unwrapped)
        ]

    @cached_property
    def lasting_generators(self) -> list[object]:
        """Those that the environment's code draws from, and that no copy of it would renew."""
        if self.env is None or self.model is not None:
            return []
        own = set(map(id, generators_in(self.env)))
        return [found for found in reach(self.env).generators if id(found) not in own]

    @cached_property
    def signature(self) -> str:
        """Of a compiled model's numbers alone, and so the same in every release."""
        if isinstance(self.model, FiniteMDP):
            names = "offsets", "next_state", "probability", "reward", "terminated", "start"
            numbers = [getattr(self.model, name) for name in names]
        else:
            numbers = (
                [v for v in vars(self.model).values() if isinstance(v, int | float)]
                if self.model
                else []
            )
        content = b"".join(np.asarray(part, float).tobytes() for part in numbers)
        return hashlib.sha256(type(self.model).__name__.encode() + content).hexdigest()[:24]

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of its results should know about how agents met it."""
        if self.env is None:
            return []
        env, notes = self.seeded_env(np.random.SeedSequence(0)), []
        with seeded([*global_generators(), *self.lasting_generators], np.random.SeedSequence(0)):
            result = env.reset(seed=0)
        info = result[1] if isinstance(result, tuple) and len(result) == 2 else None
        has_masks = (isinstance(info, dict) and "action_mask" in info) or env.has_wrapper_attr(
            "action_masks"
        )
        if has_masks and self.masks:
            notes.append(
                f"agents chose only among the actions that {self.name}'s mask allows; "
                "masks=False or --no-masks turns that off"
            )
        return notes

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

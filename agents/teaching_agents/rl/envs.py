"""PolicyTeachRL-v0: PolicyTeach-v0 with the history, scaled actions and shaping that RL libraries need."""

from dataclasses import dataclass
from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium.wrappers import TimeLimit

from teaching_gym import Problem, wrappers
from teaching_gym.checks import Floats, count
from teaching_gym.envs import PolicyTeachEnv, PolicyTeachVectorEnv
from teaching_gym.envs.episodes import Episodes
from teaching_gym.loading import Source
from teaching_gym.wrappers.history import DEPTH, ROUNDS

DEFAULTS: dict[str, Any] = {
    "rounds": ROUNDS,
    "depth": DEPTH,
    "shaping": 1.0,
    "gamma": 0.99,
    "keep_best": False,
    "num_levels": 4096,
}


@dataclass(frozen=True, eq=False)
class Recipe:
    """How an env was made. The env keeps it as `recipe`, for the record of a teacher.

    Attributes:
        options: its keywords, with the defaults filled in.
        levels: the numbered learners that it draws from.
        weights: those of its only learner, if they are fixed.
    """

    problem: Problem
    options: dict[str, Any]
    levels: range
    weights: Floats | None

    @classmethod
    def of(cls, episodes: Episodes, options: dict[str, Any]) -> "Recipe":
        """Return the recipe of the env that plays `episodes`."""
        first = options.get("start_level", 0)
        levels = range(first, first + (options["num_levels"] or 0) * (episodes.fixed is None))
        return cls(episodes.problem, options, levels, episodes.fixed)


class PolicyTeachRLEnv(gym.Env[Any, Any]):
    """PolicyTeach-v0 inside `ShapeReward`, `ObserveHistory` and `ScaleAction`, as one env that checkers see whole.

    It takes the keywords of PolicyTeach-v0, and these.

    Args:
        rounds: the time limit. `max_episode_steps` can only cut an episode shorter.
        depth: how many of the latest rounds the observation holds in full.
        shaping, gamma, keep_best: see `ShapeReward`. `gamma` should be the RL algorithm's discount.
        num_levels: 4,096 by default. None draws a new learner at each reset, which takes far longer than an episode.
    """

    metadata = PolicyTeachEnv.metadata

    def __init__(self, problem: Source = "child-walk", **options: Any) -> None:
        history, shaping, rest = split(options)
        self._core = core = PolicyTeachEnv(problem, **rest)
        shaped = wrappers.ShapeReward(TimeLimit(core, history["rounds"]), **shaping)
        self._env = wrappers.ScaleAction(wrappers.ObserveHistory(shaped, **history))
        self.observation_space, self.action_space = self._env.observation_space, self._env.action_space
        self.problem, self.render_mode = core.problem, core.render_mode
        self.recipe = Recipe.of(core.episodes, DEFAULTS | options)

    @property
    def hidden_weights(self) -> Floats:
        """The learner's weights in this episode. They are for scoring only."""
        return self._core.hidden_weights

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        return self._env.step(action)

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()


def make_vector_env(
    num_envs: int = 1, problem: Source = "child-walk", *, max_episode_steps: int | None = None, **options: Any
) -> Any:
    """Return the native vector form of `PolicyTeachRLEnv`."""
    history, shaping, rest = split(options)
    limit = history["rounds"] if max_episode_steps in (None, -1) else count(max_episode_steps, "max_episode_steps")
    if limit > history["rounds"]:
        raise ValueError(f"episodes end after rounds={history['rounds']}; raise `rounds`, not `max_episode_steps`")
    core = PolicyTeachVectorEnv(num_envs, problem, max_episode_steps=limit, **rest)
    shaped = wrappers.VectorShapeReward(core, **shaping)
    env = wrappers.VectorScaleAction(wrappers.VectorObserveHistory(shaped, **history))
    env.recipe = Recipe.of(core.episodes, DEFAULTS | options)  # type: ignore[attr-defined]
    return env


def split(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Return the keywords of the history, of the shaping and of PolicyTeach-v0."""
    if "max_episode_steps" in options:
        raise ValueError("the time limit of PolicyTeachRL-v0 is called `rounds`, not `max_episode_steps`")
    rest = DEFAULTS | options
    history = {key: count(rest.pop(key), key) for key in ("depth", "rounds")}
    return history, {key: rest.pop(key) for key in ("shaping", "gamma", "keep_best")}, rest

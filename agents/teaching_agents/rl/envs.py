"""PolicyTeachRL-v0: PolicyTeach-v0 with the history, scaled actions and shaping that RL libraries need."""

from dataclasses import dataclass
from typing import Any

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
    """How an env was made. The outermost wrapper keeps it as `recipe`, for the record of a teacher.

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


def make_env(problem: Source = "child-walk", **options: Any) -> gym.Env[Any, Any]:
    """Return one env. It takes the keywords of PolicyTeach-v0, and these.

    Args:
        rounds: the time limit.
        depth: how many of the latest rounds the observation holds in full.
        shaping, gamma, keep_best: see `ShapeReward`. `gamma` should be the RL algorithm's discount.
        num_levels: 4,096 by default. None draws a new learner at each reset, which takes far longer than an episode.
    """
    history, shaping, rest = split(options)
    core = PolicyTeachEnv(problem, **rest)
    shaped = wrappers.ShapeReward(TimeLimit(core, history["rounds"]), **shaping)
    env = wrappers.ScaleAction(wrappers.ObserveHistory(shaped, **history))
    env.recipe = Recipe.of(core.episodes, DEFAULTS | options)  # type: ignore[attr-defined]
    return env


def make_vector_env(num_envs: int = 1, problem: Source = "child-walk", **options: Any) -> Any:
    """Return the native vector form of `make_env`."""
    history, shaping, rest = split(options)
    core = PolicyTeachVectorEnv(num_envs, problem, max_episode_steps=history["rounds"], **rest)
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


make_env.metadata = PolicyTeachEnv.metadata  # type: ignore[attr-defined]  # Gymnasium looks there for render modes

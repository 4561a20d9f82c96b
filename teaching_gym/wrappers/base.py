"""Runs logic that is written once, for a batch of episodes, inside a single env or a vector env."""

from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from numpy.typing import NDArray

from teaching_gym.checks import Bools, Floats
from teaching_gym.problem import Problem

Info = dict[str, Any]
Step = tuple[NDArray[Any], Floats, Bools, Bools, Info]


class Stage(Protocol):
    """Follows N episodes. Every array, also in `info`, has a first axis of N."""

    def reset(self, mask: Bools, observation: NDArray[Any], info: Info) -> NDArray[Any]:
        """Begin the episodes flagged in `mask`, and return all observations."""

    def step(self, fresh: Bools, step: Step) -> Step:
        """Return the changed step. The episodes flagged `fresh` have just begun, in place of a round."""


def problem_of(env: gym.Env[Any, Any] | VectorEnv, *, raw: str) -> Problem:
    """Return the problem of a PolicyTeach-v0 whose `raw` space, "action" or "observation", is not yet wrapped."""
    core, space = env.unwrapped, f"{raw}_space"
    problem = getattr(core, "problem", None)
    if not isinstance(problem, Problem):
        raise ValueError("env must be a PolicyTeach-v0; a vector env must be the native one, from gym.make_vec")
    if getattr(env, space) != getattr(core, space):
        raise ValueError(f"the env's {raw}s are already wrapped; apply this wrapper first")
    return problem


class StageWrapper(gym.Wrapper[Any, Any, Any, Any]):
    """A `Stage` over a batch of one."""

    stage: Stage

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.stage.reset(np.ones(1, bool), observation[None], _batch(info))[0], info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        step = observation[None], np.array([reward]), np.array([terminated]), np.array([truncated]), _batch(info)
        observations, rewards, ended, cut, _ = self.stage.step(np.zeros(1, bool), step)
        return observations[0], rewards.item(), ended.item(), cut.item(), info


class VectorStageWrapper(VectorWrapper):
    """A `Stage` over a vector env that resets on the step after an end, or by `options["reset_mask"]`."""

    stage: Stage

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        if env.metadata.get("autoreset_mode") is not AutoresetMode.NEXT_STEP:
            raise ValueError("env must reset on the step after an episode ends")
        self._done = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        observation, info = self.env.reset(seed=seed, options=options)
        self._done = self._done & ~mask
        return self.stage.reset(mask, observation, info), info

    def step(self, actions: Any) -> Step:
        step = self.env.step(actions)
        fresh, self._done = self._done, step[2] | step[3]
        return self.stage.step(fresh, step)


def _batch(info: Info) -> Info:
    return {
        key: value[None] if isinstance(value, np.ndarray) else np.array([value])
        for key, value in info.items()
        if key != "trajectories"
    }

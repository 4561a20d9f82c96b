"""Stable-Baselines3's `VecEnv` over a native vector env."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvObs, VecEnvStepReturn


class SB3VecEnv(VecEnv):
    """Adapts `gym.make_vec("PolicyTeachRL-v0", n)` or `gym.make_vec("PolicyTeach-v0", n)`.

    A finished env resets within the same step. Its info then holds the last round's entries, `terminal_observation`,
    `TimeLimit.truncated`, and `episode` as SB3's `Monitor` writes it. For speed, the other steps' infos are empty.
    """

    def __init__(self, env: VectorEnv) -> None:
        if not isinstance(env, VectorEnv):
            raise ValueError(f"env must be a vector env, from gym.make_vec, not {type(env).__name__}")
        self.env = env
        self._returns, self._lengths = np.zeros(env.num_envs), np.zeros(env.num_envs, np.int64)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> VecEnvObs:
        if any(options is not self._options[0] and options != self._options[0] for options in self._options):
            raise ValueError("a native vector env takes the same reset options for all its envs")
        observation, _ = self.env.reset(seed=self._seeds, options=self._options[0])  # type: ignore[arg-type]
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, terminated, truncated, info = self.env.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        done = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if done.any():
            ends = {key: batch[done] for key, batch in info.items() if not key.startswith("_")}
            ends |= {"terminal_observation": observation[done], "TimeLimit.truncated": ~terminated[done]}
            columns = [batch.tolist() if batch.ndim == 1 else batch for batch in ends.values()]
            totals = self._returns[done].tolist(), self._lengths[done].tolist()
            for i, total, length, *row in zip(np.flatnonzero(done).tolist(), *totals, *columns, strict=True):
                infos[i] = dict(zip(ends, row, strict=True), episode={"r": total, "l": length})
            self._returns[done], self._lengths[done] = 0, 0
            observation, _ = self.env.reset(options={"reset_mask": done})
        return observation, rewards.astype(np.float32), done, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> list[Any]:
        return list(self.env.render() or ())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return the attribute that the envs share, once for each."""
        value = getattr(self.env if hasattr(self.env, attr_name) else self.env.unwrapped, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("a native vector env has no separate envs to set an attribute on")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("a native vector env has no separate envs to call a method of")

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

"""The RL algorithms, with defaults tuned for short episodes, cheap steps and one CPU core."""

from typing import Any

import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import VecEnv

_WIDTH = 128
_WARM_LOG_STD = -3.0  # a warm actor explores close to what it already does
_WARM_RATE = 0.1  # and learns slowly, while its critic knows nothing
_MOST_STORED = 50_000_000  # numbers in a replay buffer's observations


def build_model(algorithm: str, env: VecEnv, *, gamma: float, seed: int, warm: bool, overrides: dict[str, Any]) -> Any:
    """Return an untrained model. `overrides` are keywords of its constructor."""
    policy: dict[str, Any] = {"activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True, "eps": 1e-5}}
    rate = 1.5e-3 * (_WARM_RATE if warm else 1)
    settings: dict[str, Any] = {"learning_rate": lambda left: rate * max(left, 0.0), "gamma": gamma, "device": "cpu"}
    if algorithm == "sac":
        policy |= {"net_arch": [_WIDTH, _WIDTH]}
        stored = min(200_000, _MOST_STORED // env.observation_space.shape[0])  # type: ignore[index]
        settings |= {"buffer_size": stored, "learning_starts": 2000, "gradient_steps": 2, "tau": 0.02}
        settings |= {"ent_coef": "auto_0.01"}
    else:
        policy |= {"net_arch": {"pi": [_WIDTH, _WIDTH], "vf": [64, 64]}, "log_std_init": _WARM_LOG_STD if warm else -1}
        settings |= {"n_steps": 16, "batch_size": min(512, 16 * env.num_envs), "n_epochs": 4, "gae_lambda": 0.8}
    if algorithm == "recurrent-ppo":
        policy |= {"net_arch": [64], "lstm_hidden_size": 64, "enable_critic_lstm": False}
        settings |= {
            "n_steps": 4,
            "batch_size": min(256, 4 * env.num_envs),
            "n_epochs": 2,
        }  # its updates pad sequences and loop over time
    settings |= overrides | {"policy_kwargs": policy | overrides.get("policy_kwargs", {})}
    kind = {"ppo": PPO, "sac": SAC, "recurrent-ppo": RecurrentPPO}[algorithm]
    try:
        model = kind("MlpLstmPolicy" if kind is RecurrentPPO else "MlpPolicy", env, seed=seed, **settings)
    except (TypeError, AssertionError) as error:  # SB3 checks its arguments by assertion
        raise ValueError(f"hyperparameters: {error}") from None
    if warm and algorithm == "sac" and not model.use_sde:
        torch.nn.init.zeros_(model.actor.log_std.weight)
        torch.nn.init.constant_(model.actor.log_std.bias, _WARM_LOG_STD)
    return model


def model_state(model: Any) -> dict[str, Any]:
    """Return the model's parameters and optimisers as JSON's types and arrays."""
    state = {"parameters": model.get_parameters(), "log_ent_coef": getattr(model, "log_ent_coef", None)}
    return _convert(state, torch.Tensor, lambda tensor: tensor.detach().cpu().numpy()) | {"steps": model.num_timesteps}


def restore_model(model: Any, state: dict[str, Any]) -> None:
    """Undo `model_state`. A replay buffer is not kept, and fills again."""
    state = _convert(state, np.ndarray, torch.tensor)
    for part in state["parameters"].values():
        if "param_groups" in part:  # JSON made text of an optimiser's keys
            part["state"] = {int(key): value for key, value in part["state"].items()}
    model.set_parameters(state["parameters"])
    if state["log_ent_coef"] is not None:
        model.log_ent_coef.data.copy_(state["log_ent_coef"])
    model.num_timesteps = state["steps"]
    if hasattr(model, "learning_starts"):
        model.learning_starts += state["steps"]


def _convert(tree: Any, kind: type, change: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _convert(value, kind, change) for key, value in tree.items()}
    return change(tree) if isinstance(tree, kind) else tree

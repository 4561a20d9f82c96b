"""Trains the actor before RL, by a signal that says which way to move and not only how well it did.

The actor plays its own episodes, as in DAgger (Ross, Gordon and Bagnell, 2011). Only the signal may use the weights.
Each method yields the rounds played so far, after each batch of them.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorWrapper
from torch import Tensor, nn

from teaching_agents.rl.envs import make_vector_env
from teaching_agents.rl.export import actor_modules
from teaching_agents.rl.gradients import Gradients
from teaching_agents.rl.vec_env import SB3VecEnv
from teaching_gym.loading import Source

_RATE = 3e-3
_WARM_UP = 20  # updates over which the rate rises
_BATCH = 256
_IMITATORS = 32  # episodes at once; a principal's advice is dear, so each piece is used many times
_REPLAYS = 8
_MOST_STORED = 100_000_000  # numbers in the store of advice


class Student:
    """The actor of an SB3 policy, with an optimiser of its own. A recurrent one learns one step at a time."""

    def __init__(self, policy: Any) -> None:
        self._modules = actor_modules(policy)
        self._parameters = [each for module in self._modules for each in module.parameters()]
        self._optimiser, self._updates = torch.optim.Adam(self._parameters, _RATE, fused=True), 0
        lstm = getattr(policy, "lstm_actor", None)
        self._memory_shape = (2, lstm.num_layers, lstm.hidden_size) if lstm else (0,)

    def blank(self, size: int) -> Tensor:
        """Return the memory of `size` new episodes."""
        return torch.zeros((size, *self._memory_shape))

    def act(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean actions, which are not clipped, and the next memory."""
        for module in self._modules:
            if isinstance(module, nn.LSTM):
                sequence, state = module(x[None], tuple(memory.permute(1, 2, 0, 3).contiguous()))
                x, memory = sequence[0], torch.stack(state).permute(2, 0, 1, 3).detach()
            else:
                x = module(x)
        return x, memory

    def move(self, actions: Tensor, directions: Tensor, left: float) -> None:
        """Move `actions` along `directions`, at a rate that falls with the share of training that is `left`."""
        self._updates += 1
        self._optimiser.param_groups[0]["lr"] = _RATE * min(1, self._updates / _WARM_UP) * left
        self._optimiser.zero_grad()
        actions.backward(-directions / len(actions))
        nn.utils.clip_grad_norm_(self._parameters, 1.0, foreach=True)
        self._optimiser.step()


def follow_gradients(
    student: Student, problem: Source, options: dict[str, Any], steps: range, rng: np.random.Generator
) -> Iterator[int]:
    """Follow `Gradients` on new draws from the prior. They need no check that they can be taught, and never repeat."""
    options = options | {"draw": "any", "min_cost": 0, "num_levels": None}
    env = make_vector_env(_BATCH, problem, **options)
    episodes, history, stepper = env.unwrapped.episodes, env.env.stage, _seeded(env, rng)
    gradients, features, memory = Gradients(episodes.problem, rng), stepper.reset(), student.blank(_BATCH)
    for done in steps[::_BATCH]:
        means, memory = student.act(torch.as_tensor(features), memory)
        actions = means.detach().numpy().astype(np.float64)
        directions = gradients.of_actions(episodes.weights, actions, history.best, episodes.policies)
        student.move(means, torch.as_tensor(directions, dtype=torch.float32), 1 - done / steps.stop)
        features, _, ended, _ = stepper.step(actions)
        memory[ended] = 0
        yield done + _BATCH


def imitate(
    expert: Callable[..., Any],
    student: Student,
    problem: Source,
    options: dict[str, Any],
    steps: range,
    rng: np.random.Generator,
) -> Iterator[int]:
    """Learn the offers of a principal, which is built as `expert(problem, seed=)`."""
    env = make_vector_env(_IMITATORS, problem, **options)
    env.env.env = tap = _Tap(env.env.env)
    stepper, size = _seeded(env, rng), env.single_observation_space.shape[0]
    room = max(min(len(steps), _MOST_STORED // size), 1)
    store = torch.zeros((room, size)), student.blank(room), torch.zeros((room, *env.single_action_space.shape))
    levers, stored = env.unwrapped.problem.incentives, 0
    features: Any
    features, memory, ended = stepper.reset(), student.blank(_IMITATORS), np.ones(_IMITATORS, bool)
    experts: list[Any] = [None] * _IMITATORS
    for done in steps[::_IMITATORS]:
        observations, info = tap.latest
        for i in range(_IMITATORS):
            if ended[i]:
                experts[i] = expert(env.unwrapped.problem, seed=int(rng.integers(2**31)))
            seen = env.unwrapped.episodes.typed(observations[i])
            experts[i].tell(info["incentive"][i], seen, success=bool(info["is_success"][i]))
            if (offer := experts[i].ask()) is not None:
                for column, entry in zip(store, (features[i], memory[i], env.scale.action(offer)), strict=True):
                    column[stored % room] = torch.as_tensor(entry)
                stored += 1
        for _ in range(_REPLAYS if stored else 0):
            rows = rng.integers(min(stored, room), size=_BATCH)
            seen, recalled, wanted = (column[rows] for column in store)
            means, _ = student.act(seen, recalled)
            idle = (wanted == 0) & torch.as_tensor(levers.least == 0) & (means < 0)  # any such action offers nothing
            student.move(means, torch.where(idle, 0, wanted - means.detach()), 1 - done / steps.stop)
        with torch.no_grad():
            means, memory = student.act(torch.as_tensor(features), memory)
        features, _, ended, _ = stepper.step(means.numpy())
        memory[ended] = 0
        yield done + _IMITATORS


class _Tap(VectorWrapper):
    """Keeps the `latest` observations and infos, as they are before the history is made of them."""

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        self.latest = self.env.reset(seed=seed, options=options)
        return self.latest

    def step(self, actions: Any) -> Any:
        step = self.env.step(actions)
        self.latest = step[0], step[4]
        return step


def _seeded(env: Any, rng: np.random.Generator) -> SB3VecEnv:
    stepper = SB3VecEnv(env)
    stepper.seed(int(rng.integers(2**62)))  # far from the seeds that a user tests with
    return stepper

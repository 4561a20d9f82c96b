"""Reads the transition table of Gymnasium's tabular tasks."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse

from teaching_gym.checks import Floats
from teaching_gym.mdp.model import MDP, Grid


def from_gymnasium(
    env: Any,
    discount: float,
    *,
    states: Iterable[str] | None = None,
    actions: Iterable[str] | None = None,
    grid: Grid | None = None,
) -> tuple[MDP, Floats]:
    """Return the MDP and the (S, A) expected reward of an env that has a table `P`, as the toy-text tasks do.

    A state is terminal if a move into it ends the episode. Its own rows are dropped and it pays nothing, as Gymnasium
    pays on arrival. If play can also enter it without the episode ending, the ending moves go to one extra, last state.
    """
    if not isinstance(env, gym.Env):
        raise ValueError(f"env must be a Gymnasium env, as gym.make returns, not {type(env).__name__}")
    task: Any = env.unwrapped
    if not hasattr(task, "P"):
        raise ValueError(f"env: {type(task).__name__} has no transition table `P`; only tabular tasks can be read")
    n_states, n_actions = int(task.observation_space.n), int(task.action_space.n)
    table = np.array(
        [(s, a, *outcome) for s in range(n_states) for a in range(n_actions) for outcome in task.P[s][a] if outcome[0]]
    )
    state, action, after = table[:, [0, 1, 3]].astype(np.int64).T
    chance, paid, ends = table[:, 2], table[:, 4], table[:, 5] != 0
    start = np.asarray(getattr(task, "initial_state_distrib", np.arange(n_states) == 0), dtype=np.float64)

    live = start > 0
    while not live[entered := after[live[state] & ~ends]].all():
        live[entered] = True
    terminal = np.isin(np.arange(n_states), after[ends]) & ~live
    if (ends_in_live := ends & live[after]).any():
        after = np.where(ends_in_live, n_states, after)
        states = [*map(str, range(n_states) if states is None else states), "end"]
        start, terminal, grid, n_states = np.append(start, 0.0), np.append(terminal, True), None, n_states + 1

    matrix = sparse.csr_array((chance, (state * n_actions + action, after)), shape=(n_states * n_actions, n_states))
    reward = np.zeros((n_states, n_actions))
    np.add.at(reward, (state, action), chance * paid * ~terminal[state])
    return MDP(matrix, discount, start=start, terminal=terminal, states=states, actions=actions, grid=grid), reward

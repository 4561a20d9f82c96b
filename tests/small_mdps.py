"""Random small MDPs, and plain numpy answers to compare the compiled ones with."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import sparse

import teaching_gym as tg


@dataclass
class World:
    """An MDP as plain arrays. Rows of terminal states are zero, and `discount` has one entry per state."""

    transitions: np.ndarray
    discount: np.ndarray
    terminal: np.ndarray
    available: np.ndarray
    start: np.ndarray

    def mdp(self, as_sparse=False):
        by_action = [sparse.csr_array(matrix) for matrix in self.transitions.transpose(1, 0, 2)]
        return tg.MDP(
            by_action if as_sparse else self.transitions,
            self.discount,
            start=self.start,
            terminal=np.flatnonzero(self.terminal),
            available=self.available,
        )

    def system(self, policy):
        """Return I − γP and the (S, A) table, for actions or probabilities."""
        table = np.eye(self.available.shape[1])[policy] if np.ndim(policy) == 1 else policy
        chain = self.discount[:, None] * np.einsum("sa,sat->st", table, self.transitions)
        return np.eye(len(table)) - chain, table

    def values(self, policy, reward):
        system, table = self.system(policy)
        return np.linalg.solve(system, (table * reward).sum(axis=1))

    def occupancy(self, policy):
        system, table = self.system(policy)
        return np.linalg.solve(system.T, self.start)[:, None] * table

    def policies(self):
        return map(np.array, itertools.product(*map(np.flatnonzero, self.available)))

    def best(self, reward):
        """Return the optimal values and Q-values, by trying every policy."""
        values = np.max([self.values(policy, reward) for policy in self.policies()], axis=0)
        return values, np.where(self.available, reward + self.discount[:, None] * (self.transitions @ values), -np.inf)

    def random_policy(self, rng):
        table = rng.random(self.available.shape) * self.available
        return table / table.sum(axis=1, keepdims=True)


def random_world(rng, states=4, actions=3, *, discount=0.9, successors=None, plain=False):
    """Unless `plain`, it has terminal states, unavailable actions and actions with the same transitions."""
    transitions = rng.random((states, actions, states))
    ranks = transitions.argsort(axis=2).argsort(axis=2)
    transitions *= ranks >= states - (successors or states)
    transitions /= transitions.sum(axis=2, keepdims=True)
    terminal, available = np.zeros(states, bool), np.ones((states, actions), bool)
    if not plain:
        twins = rng.random(states) < 0.4
        transitions[twins, -1] = transitions[twins, 0]
        terminal, available = rng.random(states) < 0.15, rng.random((states, actions)) < 0.8
        available[np.arange(states), rng.integers(actions, size=states)] = True
        transitions[terminal] = 0
    start = rng.dirichlet(np.ones(states))
    return World(transitions, np.broadcast_to(discount, states).astype(float), terminal, available, start)


def shop(**changes):
    """Three named states and two named actions: `wait` stays, `go` moves on, and `paid` is the end."""
    transitions = np.zeros((3, 2, 3))
    transitions[[0, 1, 2], 0, [0, 1, 2]] = transitions[[0, 1, 2], 1, [1, 2, 2]] = 1
    arguments = {"terminal": ["paid"], "states": ["door", "till", "paid"], "actions": ["wait", "go"]}
    return tg.MDP(**{"transitions": transitions, "discount": 0.5} | arguments | changes)


def shop_problem(**changes):
    arguments = {"mdp": shop(), "goal": tg.TargetPolicy({"door": "go", "till": "go"}), "budget": 4.0}
    return tg.Problem(**arguments | {"prior": tg.UniformPrior(-1, 1)} | changes)

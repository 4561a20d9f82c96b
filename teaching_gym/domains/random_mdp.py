"""Random MDPs (Rothkopf and Dimitrakakis 2011, 6.1)."""

from typing import Any

import numpy as np
from scipy import sparse

from teaching_gym.checks import count
from teaching_gym.domains.generated import generate
from teaching_gym.mdp import MDP
from teaching_gym.mdp.transitions import check_size
from teaching_gym.problem import Scenario
from teaching_gym.seeding import Stream, generator


def random_mdp(
    states: int, rng: np.random.Generator, *, actions: int = 4, successors: int | None = None, discount: float = 0.95
) -> MDP:
    """Return a communicating MDP in which each action leads to so many `successors`, by default a quarter of all."""
    count(states, "states", least=2)
    width = max(1, round(states / 4)) if successors is None else min(count(successors, "successors"), states)
    pairs = states * count(actions, "actions")
    check_size(states, actions, pairs * width)
    after = np.array([rng.choice(states, width, replace=False) for _ in range(pairs)])
    ring = rng.permutation(states)  # one action of each state can reach the next of a ring, so all communicate
    links, following = ring * actions + rng.integers(actions, size=states), np.roll(ring, -1)
    missing = ~(after[links] == following[:, None]).any(axis=1)
    after[links[missing], 0] = following[missing]
    chances = 1 - rng.random((pairs, width))
    chances /= chances.sum(axis=1, keepdims=True)
    matrix = sparse.csr_array((chances.ravel(), after.ravel(), np.arange(pairs + 1) * width), shape=(pairs, states))
    return MDP(matrix, discount)


def random(
    *,
    states: int = 16,
    actions: int = 4,
    successors: int | None = None,
    discount: float = 0.95,
    seed: int = 0,
    **options: Any,
) -> Scenario:
    """A generated MDP whose actions each lead to a random quarter of the states."""
    mdp = random_mdp(states, generator(seed, Stream.DOMAIN), actions=actions, successors=successors, discount=discount)
    return generate(mdp, seed, **options)

"""Grid worlds of any size."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from teaching_gym.checks import Bools, count, number
from teaching_gym.domains.generated import generate
from teaching_gym.mdp import MDP, Grid
from teaching_gym.mdp.transitions import check_size
from teaching_gym.problem import Scenario

MOVES = {"stay": (0, 0), "up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def grid_mdp(free: Bools, discount: float, *, slip: float = 0.0, stay: bool = True, **options: Any) -> MDP:
    """Return the MDP on the `free` cells, numbered by rows. A move into a wall or off the grid stays.

    With chance `slip`, a move goes in a uniformly random direction. `options` go to `MDP`.
    """
    if number(slip, "slip", least=0) > 1:
        raise ValueError(f"slip must be at most 1, not {slip:g}")
    names = list(MOVES)[0 if stay else 1 :]
    moves, cells = np.array([MOVES[name] for name in names]), np.argwhere(free)
    numbers = np.full(np.add(free.shape, 2), -1)
    numbers[1:-1, 1:-1][free] = np.arange(len(cells))
    after = numbers[cells[:, :1] + 1 + moves[:, 0], cells[:, 1:] + 1 + moves[:, 1]]
    after = np.where(after < 0, np.arange(len(cells))[:, None], after)
    moving = moves.any(axis=1)
    chances = np.diag(1 - slip * moving) + slip / 4 * np.outer(moving, moving)
    meant, made = np.nonzero(chances)
    pairs = np.arange(len(cells))[:, None] * len(names) + meant
    matrix = sparse.csr_array(
        (np.tile(chances[meant, made], len(cells)), (pairs.ravel(), after[:, made].ravel())),
        shape=(after.size, len(cells)),
    )
    layout = Grid(tuple((row, column) for row, column in cells.tolist()), tuple(MOVES[name] for name in names))
    return MDP(matrix, discount, actions=names, grid=layout, **options)


def grid(*, states: int = 16, slip: float = 0.0, discount: float = 0.9, seed: int = 0, **options: Any) -> Scenario:
    """A generated open grid, as square as its number of states allows."""
    check_size(count(states, "states", least=2), len(MOVES))
    width = math.isqrt(states - 1) + 1
    free = np.arange(-(-states // width) * width).reshape(-1, width) < states
    return generate(grid_mdp(free, discount, slip=slip), seed, **options)

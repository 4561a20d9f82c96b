"""How long episodes can last without a discount."""

import numpy as np
from scipy import sparse

from teaching_gym.checks import Bools, Floats
from teaching_gym.mdp import planning
from teaching_gym.mdp.chains import SMALL
from teaching_gym.mdp.systems import rows_of
from teaching_gym.names import Names

MAX_DISCOUNT = 0.99999  # beyond it, rounding error in the values swamps the differences between actions
MAX_STEPS = 50_000  # the same limit for expected steps without a discount: half the horizon of that discount


def longest_walk(discounted: sparse.csr_array, available: Bools, ending: Bools, states: Names) -> float:
    """Return the most expected discounted steps of any policy from any state, and refuse one that never ends.

    Args:
        discounted: the (S·A, S) moves, times the discounts.
        available: (S, A) flags.
        ending: (S,) flags of the states that are terminal, or have a discount below 1.
        states: their names, for messages.
    """
    if (endless := _endless(discounted, available, ending)).any():
        raise ValueError(
            "discount must be above 0 and below 1, not 1.0, as a policy can go on for ever from state "
            f"{states[endless.argmax()]!r}; a discount of 1 needs terminal states that every policy meets, or a horizon"
        )
    # A slight discount comes first, as it keeps the system solvable however long the walks are.
    steps = _most_steps(MAX_DISCOUNT * discounted, available)
    if steps.max() > MAX_STEPS:
        raise ValueError(
            f"discount must be at most {MAX_DISCOUNT}, as a policy can last more than {MAX_STEPS:,} steps on average "
            f"from state {states[steps.argmax()]!r}"
        )
    return float(_most_steps(discounted, available).max())


def _endless(moves: sparse.csr_array, available: Bools, ending: Bools) -> Bools:
    """Return the states from which some policy is sure never to meet an `ending` state."""
    arrivals, n_actions = sparse.csc_array(moves), available.shape[1]
    safe, ends = available & ~ending[:, None], ending.copy()
    newest = np.flatnonzero(ending)
    while newest.size:
        pairs = arrivals[:, newest].indices
        safe.flat[pairs] = False
        touched = np.unique(pairs // n_actions)
        newest = touched[~ends[touched] & ~safe[touched].any(axis=1)]
        ends[newest] = True
    return ~ends


def _most_steps(discounted: sparse.csr_array, available: Bools) -> Floats:
    barrier, n = np.where(available.ravel(), 0.0, -np.inf), len(available)
    policy, steps, q = np.full(n, -1), np.zeros(n), np.empty(available.shape)
    rewards, doubts = np.ones(n), np.empty(1, bool)
    planning.plan(rows_of(discounted), barrier, MAX_DISCOUNT, rewards, policy, steps, q, doubts, n > SMALL or None)
    return steps

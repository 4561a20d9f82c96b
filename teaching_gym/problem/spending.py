"""What an incentive really pays out (Zhang 2007, 5.2.1)."""

import numpy as np
from scipy import sparse

from teaching_gym.checks import Floats, Ints
from teaching_gym.problem.problem import Problem


def expected_payments(problem: Problem, incentive: Floats, policy: Ints | Floats) -> float:
    """Return the expected discounted payments under (S,) actions or (S, A) probabilities, in reward units."""
    mdp, table = problem.mdp, problem.mdp.policy_table(policy)
    by_state = (table * problem.rewards.paid(incentive[None])[0]).sum(axis=1)
    return problem.headcount * float(mdp.start @ mdp.factorize(table).solve(by_state))


def loops(problem: Problem, incentive: Floats, policy: Ints) -> tuple[str, ...]:
    """Return the states in which the learner is paid, and to which `policy` can bring it back to be paid again."""
    from scipy.sparse.csgraph import connected_components  # slow to import, and the env never needs it

    mdp = problem.mdp
    paid = (problem.rewards.paid(incentive[None]).ravel()[mdp.pairs(policy)] > 0) & mdp.reached(policy)
    if not paid.any():
        return ()
    chain = sparse.csr_matrix(mdp.matrix[mdp.pairs(policy)])
    _, component = connected_components(chain, connection="strong")
    returns = (np.bincount(component)[component] > 1) | (chain.diagonal() > 0)
    return tuple(mdp.states[state] for state in np.flatnonzero(paid & returns))

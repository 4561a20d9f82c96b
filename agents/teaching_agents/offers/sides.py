"""The admissible incentives in the form that optimisers and samplers take."""

from dataclasses import dataclass

import numpy as np

from teaching_gym import Problem
from teaching_gym.checks import Floats, Ints


@dataclass(frozen=True, eq=False)
class Sides:
    """Incentives as shares y in [0, 1] of how far each lever can go up or down, with limits · y ≤ 1.

    Attributes:
        lever, reach: (m,), each side's lever, and the incentive there at y = 1.
        limits: the budget's row and, if payments are limited, theirs.
    """

    lever: Ints
    reach: Floats
    limits: Floats
    n_levers: int

    @classmethod
    def of(cls, problem: Problem, policy: Ints, budget: float | None = None, max_spend: float | None = None) -> "Sides":
        """Return the sides for a learner that follows `policy`. The limits are the problem's unless given."""
        levers = problem.incentives
        budget = levers.budget if budget is None else budget
        max_spend = problem.max_spend if max_spend is None else max_spend
        least, most = levers.bounds(budget)
        lever, reach = np.tile(np.arange(levers.size), 2), np.concatenate([most, least])
        limits = [levers.costs[lever] / (budget or 1.0)]
        if max_spend is not None:
            visits = problem.occupancy(problem.mdp.policy_table(policy)[None]).ravel()
            rates = np.concatenate([visits @ payout for payout in problem.rewards.payouts])
            affordable = np.divide(max(max_spend, 0.0), rates, out=np.full(rates.size, np.inf), where=rates > 0)
            reach = np.clip(reach, -affordable, affordable)
            limits.append(rates / (max_spend if max_spend > 0 else 1.0))
        moves = reach != 0
        return cls(lever[moves], reach[moves], (np.array(limits) * np.abs(reach))[:, moves], levers.size)

    def incentive(self, shares: Floats) -> Floats:
        """Return the (M,) incentive of (m,) shares."""
        return np.bincount(self.lever, shares * self.reach, self.n_levers).astype(np.float64)

"""The best policy that the budget can buy (Zhang 2007, Program 3.39, with the margin only where the learner goes).

A node's bound is the principal's optimal value with its actions fixed. Payments up to the first state that is not fixed
are at most the whole payments, so `max_spend` and net values stay exact.
"""

from typing import Any

import numpy as np

from teaching_gym.checks import Floats, Ints
from teaching_gym.learners import Response
from teaching_gym.problem import Value
from teaching_gym.solvers.bellman import BellmanSystem, Point
from teaching_gym.solvers.search import Found, Node, Search


class ValueSearch(Search):
    """Maximises the principal's value, among values above `beat`."""

    def __init__(self, system: BellmanSystem, goal: Value, beat: float) -> None:
        super().__init__(system, system.problem.rewards.distinct, -beat - goal.tolerance)
        self.goal = goal
        self._tried: set[int] = set()

    def expand(self, bound: float, choice: Ints) -> list[Node]:
        reached = self.mdp.reached(choice)
        visits, occupancy = self.occupancy(choice)
        margins, options = self._terms(choice, reached, occupancy)
        point = self.relax(choice, margins, **options)
        if point is None:
            return []
        frontier = reached & (choice < 0)
        if not frontier.any():
            self.settle(choice, margins, point, **options)
            return []
        self.try_policy(self.mdp.solve(self.problem.rewards.table(point.weights, point.incentive)).policy)

        state = int(np.where(frontier, visits, -1).argmax())
        children = self.children(choice, state, np.flatnonzero(self.allowed[state]))
        open_pairs = self.mdp.one_hot(children) | ((children < 0)[:, :, None] & self.allowed)
        values = self.mdp.solve_batch(np.where(open_pairs, self.goal.table, -np.inf), self.goal.ideal.policy).values
        losses = (self._paid(point, occupancy) if self.goal.net else 0.0) - values @ self.goal.start
        losses = np.where(losses > bound + 1e-3 * self.goal.tolerance, losses, bound)  # rounding must not end a dive
        return [(losses[i], children[i]) for i in np.argsort(losses, kind="stable")]

    def try_policy(self, policy: Ints) -> None:
        """Make `policy` the incumbent if it is better and can be bought with the margin."""
        reached = self.mdp.reached(policy)
        choice = np.where(reached, policy, self.root)
        if (key := hash(choice.tobytes())) in self._tried:
            return
        if len(self._tried) < 100_000:
            self._tried.add(key)
        occupancy = self.occupancy(choice)[1]
        if -np.vdot(occupancy, self.goal.table) < self.cutoff:
            margins, options = self._terms(choice, reached, occupancy)
            if (point := self.relax(choice, margins, **options)) is not None:
                self.record(point, choice)

    def record(self, point: Point, choice: Ints) -> bool:
        reached, occupancy = self.mdp.reached(choice), self.occupancy(choice)[1]
        paid = self._paid(point, occupancy) if self.goal.net else 0.0
        loss = paid - float(np.vdot(occupancy, self.goal.table))
        if loss >= self.cutoff:
            return True
        candidates = [point]
        if self.goal.net:  # of the incentives that pay least, the cheapest
            margins = self._terms(choice, reached, occupancy)[0]
            candidates.insert(0, self.relax(choice, margins, occupancy=occupancy, max_spend=paid) or point)
        for candidate in candidates:
            incentive = self.problem.incentives.admit(candidate.incentive)
            policy = self.mdp.solve(self.problem.rewards.table(candidate.weights, incentive)).policy
            score = self.problem.score(Response(policy[None]), incentive[None])
            if not self.system.known or ((policy == choice)[reached].all() and score.within[0]):
                self.best, self.cutoff = Found(candidate.weights, incentive, policy, loss), loss - self.goal.tolerance
                return True
        return False

    def _terms(self, choice: Ints, reached: Any, occupancy: Floats) -> tuple[Floats, dict[str, Any]]:
        margins = self.system.margin * ((reached & (choice >= 0))[:, None] & self.allowed)
        if not self.problem.counts_payments:
            return margins, {}
        return margins, {"occupancy": occupancy, "max_spend": self.problem.max_spend, "thrifty": self.goal.net}

    def _paid(self, point: Point, occupancy: Floats) -> float:
        return float(np.vdot(occupancy, self.problem.rewards.paid(point.incentive[None])))

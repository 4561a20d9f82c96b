"""The cheapest incentive under which allowed actions lead all others by the margin.

A target that is closed under its own actions takes one LP (Zhang 2007, Program 3.12). Otherwise the values of its
states depend on what the learner does in free states or within sets, and the search branches there.
"""

from typing import Any

import numpy as np

from teaching_gym.checks import Floats, Ints
from teaching_gym.goals import TargetPolicy
from teaching_gym.learners import Response
from teaching_gym.solvers.bellman import BellmanSystem, Point
from teaching_gym.solvers.direct_offer import direct_point
from teaching_gym.solvers.lead_bound import least_cost_bound
from teaching_gym.solvers.sample import Sample
from teaching_gym.solvers.search import SAME_COST, Found, Node, Search, Undecided, can_branch
from teaching_gym.solvers.trimming import trim

_COMPLETE_AT_FIRST, _COMPLETE_EVERY = 20, 10  # the nodes at which to look for an incumbent, which costs several nodes
_COMPLETIONS = 5  # times that one such look plans again
_MOST_REMEMBERED = 100_000  # policies that were tried
_TRIM_STEPS = 20  # programs over the levers, for an offer from a local search


class TargetSearch(Search):
    """Minimises the cost, up to the system's cap."""

    def __init__(self, system: BellmanSystem, goal: TargetPolicy) -> None:
        super().__init__(system, goal.options, np.inf)
        self.goal = goal
        self._tried: set[int] = set()
        self._warm = system.reference.policy

    def expand(self, bound: float, choice: Ints) -> list[Node]:
        margins, options = self._terms(choice)
        point = self.relax(choice, margins, **options)
        if point is None or (cost := self.problem.incentives.cost(point.incentive)) >= self.cutoff:
            return []
        unfixed = self._relevant(choice) & (choice < 0)
        if not unfixed.any():
            return self.settle(choice, margins, point, cost, **options)
        reward = self.system.reward_at(point.weights, point.incentive)
        plan = self.system.mdp.solve_within(reward, self.allowed, self._warm)
        self._warm = plan.policy
        short = self._shortfall(point)
        if not short.any() and self.keep(point.weights, point.incentive):
            return []
        if self.nodes < _COMPLETE_AT_FIRST or self.nodes % _COMPLETE_EVERY == 0:
            self._complete(np.where(choice < 0, plan.policy, choice))
            # Payments in the states whose values the relaxation inflates would make its greedy policy the best.
            q = reward + (self.system.mdp.discounted @ point.values).reshape(reward.shape)
            self._complete(np.where(choice < 0, np.where(self.allowed, q, -np.inf).argmax(axis=1), choice))

        # Branch where the relaxation's inflated values do most to hide the shortfall.
        flow = self.system.mdp.visits(self.mdp.one_hot(choice).astype(np.float64)[None], short)[0]
        blame = flow * np.maximum(point.values - plan.values, 0)
        if not (blame[unfixed] > 0).any():
            blame = flow + self.occupancy(choice)[0]
        state = int(np.where(unfixed, blame, -1).argmax())
        actions = np.argsort(-plan.q[state], kind="stable")[: self.allowed[state].sum()]
        return [(cost, child) for child in self.children(choice, state, actions)]

    def record(self, point: Point, choice: Ints) -> bool:
        return self.keep(point.weights, point.incentive, trusted=not self.system.known)

    def try_direct(self) -> None:
        point = direct_point(self.system, self.goal.options, np.full(self.mdp.shape, self.system.margin))
        if point is not None and self.problem.incentives.cost(point.incentive) <= self.system.cap:
            self.keep(point.weights, point.incentive)

    def try_offer(self, offer: Floats) -> None:
        """Trim the offer to the cheapest near it that meets the target by the margin."""
        system = self.system
        trimmed = trim(
            Sample(self.problem, system.centre), offer, self.goal.options[None], _TRIM_STEPS, budget=system.cap
        )
        if (trimmed is None or not self.keep(system.centre, trimmed)) and can_branch(self.problem):
            super().try_offer(offer)

    def root_bound(self) -> float:
        return least_cost_bound(self.system, self.goal, self.best.loss if self.best else self.problem.budget * 1.001)

    def _terms(self, choice: Ints) -> tuple[Floats, dict[str, Any]]:
        margins = np.where(self.goal.rivals, self.system.margin, 0.0)
        if self.problem.max_spend is None:
            return margins, {}
        if self.system.known:  # the payments depend on the route, so no tie may send the learner another way
            earlier = np.arange(self.mdp.n_actions) < np.where(self.mdp.reached(choice), choice, 0)[:, None]
            margins = np.maximum(margins, self.system.least_lead * earlier)
        return margins, {"occupancy": self.occupancy(choice)[1], "max_spend": self.problem.max_spend}

    def _relevant(self, choice: Ints) -> Any:
        """Return the states whose actions bear on the goal, as far as `choice` tells."""
        deciding = self.goal.deciding_states(choice, self.problem.max_spend)
        return deciding if self.system.is_biased else self.mdp.reached(choice, deciding)

    def _shortfall(self, point: Point) -> Floats:
        """Return by how much each state's lead misses the margin."""
        short = self.system.margin - self.goal.leads(self.system.plan(point.weights, point.incentive, self._warm).q)
        return np.where(short > self.system.slack, short, 0.0)

    def keep(self, weights: Floats, incentive: Floats, trusted: bool = False) -> bool:
        """Put an incentive through the planner, unless `trusted`; keep it if it works and is the cheapest so far."""
        levers = self.problem.incentives
        incentive = self.tidy(incentive)
        policy = self.system.plan(weights, incentive).policy
        if not (trusted or self.goal.score(Response(policy[None]), incentive[None], self.problem.max_spend).success[0]):
            return False
        if (cost := levers.cost(incentive)) < self.cutoff:
            self.best, self.cutoff = Found(weights, incentive, policy, cost), cost * (1 - SAME_COST)
            if not self.is_one_program:
                self.system.limit_cost(cost)
        return True

    def _complete(self, policy: Ints) -> None:
        """Look for an incumbent: pay for `policy` wherever it matters, plan again for that incentive, and repeat."""
        for _ in range(_COMPLETIONS):
            choice = np.where(self._relevant(policy), policy, self.root)
            if (key := hash(choice.tobytes())) in self._tried:
                return
            if len(self._tried) < _MOST_REMEMBERED:
                self._tried.add(key)
            margins, options = self._terms(choice)
            try:
                point = self.relax(choice, margins, **options)
            except Undecided:
                return
            if point is None or not (
                self.bears_out(point, choice, margins) and self.keep(point.weights, point.incentive)
            ):
                return
            # The LP stops on ties between allowed actions; going a little further picks their other side.
            beyond = self.system.reward_at(point.weights, point.incentive * (1 - 1e-4))
            policy = self.system.mdp.solve_within(beyond, self.allowed).policy

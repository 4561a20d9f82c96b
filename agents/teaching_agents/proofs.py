"""Verdicts. Only an exhausted search over linear programs gives one; no approximation or sampler does.

Searches are limited by nodes and never by time, so the same history always gets the same answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teaching_agents.evidence import Evidence, exact_learner, provable
from teaching_agents.posterior.effort import plans_for
from teaching_agents.posterior.fitting import Beliefs
from teaching_agents.posterior.policies.system import consistency, hidden_system
from teaching_gym import Problem
from teaching_gym.solvers import search_for
from teaching_gym.solvers.bellman import BellmanSystem
from teaching_gym.solvers.lp import LPStatus
from teaching_gym.solvers.search import Found, affordable_nodes

_LEEWAY = 1e-6  # a proof must also hold for a budget larger by this share


@dataclass(frozen=True)
class Finding:
    """A `verdict`, which is a value of `Status`; or `witnesses` that teaching may yet succeed; or neither."""

    verdict: str | None = None
    witnesses: tuple[Found, ...] = ()

    @property
    def witness(self) -> Found | None:
        """The first witness."""
        return self.witnesses[0] if self.witnesses else None


def examine(problem: Problem, history: Sequence[Evidence], *, beat: float | None = None, witnesses: int = 1) -> Finding:
    """Look for weights that explain the evidence and can be taught the target, or a value above `beat`.

    `beat` is by default the best value seen. A value goal gets up to so many `witnesses`, each with another route.
    Of a learner that is not optimal, only `inconsistent` is ever said.
    """
    goal = problem.goal
    unpaid = [evidence for evidence in history if evidence.exact and not evidence.incentive.any()]
    # Where no lever can move, the only offer has been made. At a margin of 0 the search would not see that.
    over = problem.incentives.only_zero and any(evidence.success is False for evidence in unpaid)
    if over and provable(problem, history) and consistency(problem, history) is LPStatus.OPTIMAL:
        return Finding(goal.status_when_exhausted)
    system, nodes = hidden_system(problem, history), affordable_nodes(problem, plans_for(problem, 20_000, 50, 20_000))
    system.limit_cost(problem.budget * (1 + _LEEWAY))
    if beat is None:
        seen = (evidence.value for evidence in history if evidence.exact and evidence.admissible)
        beat = max((value for value in seen if value is not None), default=-np.inf)
    result, found = search_for(system, beat).survey(witnesses, nodes=nodes)
    if found:
        return Finding(witnesses=tuple(found))
    status = consistency(problem, history)
    if status is LPStatus.INFEASIBLE:
        return Finding("inconsistent")
    if result.failed or status is LPStatus.FAILED:
        return Finding("numerical_error")
    # Offering nothing needs no margin, so the search for a better value does not cover it: it must have been seen.
    complete = result.complete and status is LPStatus.OPTIMAL
    proved = complete and provable(problem, history) and bool(unpaid or not goal.has_value)
    return Finding(goal.status_when_exhausted if proved else None)


def least_budget(problem: Problem, history: Sequence[Evidence], *, nodes: int = 2000) -> float:
    """Return a budget below which no weights that explain the evidence can be taught the target."""
    if problem.goal.has_value:
        raise ValueError("only a target goal has a least budget")
    system = hidden_system(problem, history if exact_learner(problem, history) else [])
    system.limit_cost(np.inf)
    return search_for(system).run(nodes=affordable_nodes(problem, nodes), floor=0.0).bound


def budget_range(problem: Problem, history: Sequence[Evidence], *, seed: int = 0) -> tuple[float, float]:
    """Return `least_budget`, and an estimate of a budget that would do for 19 in 20 of the weights still believed."""
    least, costs = least_budget(problem, history), []
    for weights in Beliefs(problem).after(history).samples(plans_for(problem, 400, 5, 40), seed):
        system = BellmanSystem(problem, weights)
        system.limit_cost(np.inf)
        found = search_for(system).run(nodes=affordable_nodes(problem, 50)).best
        costs.append(found.loss if found else np.inf)
    return least, max(least, float(np.quantile(costs, 0.95, method="higher")))

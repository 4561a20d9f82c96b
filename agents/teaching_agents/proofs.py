"""Verdicts. Only an exhausted search over linear programs gives one; no approximation or sampler does.

The weights range over all that the prior's support and the evidence allow, widened by the learner's tolerance for ties.
Searches are limited by nodes and never by time, so the same history always gets the same answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teaching_agents.beliefs.leads import model_of
from teaching_agents.beliefs.polytope import is_whole, polytope
from teaching_agents.evidence import Evidence, exact_learner
from teaching_gym import Problem
from teaching_gym.problem import Target
from teaching_gym.solvers.bellman import BellmanSystem
from teaching_gym.solvers.lp import LPStatus
from teaching_gym.solvers.search import Found
from teaching_gym.solvers.target_search import TargetSearch
from teaching_gym.solvers.value_search import ValueSearch

_LEEWAY = 1e-6  # a proof must also hold for a budget larger by this share


@dataclass(frozen=True)
class Finding:
    """A `verdict`, which is a value of `Status`; or a `witness` that teaching may yet succeed; or neither."""

    verdict: str | None = None
    witness: Found | None = None


def hidden_system(problem: Problem, history: Sequence[Evidence]) -> BellmanSystem:
    """Return the Bellman system over the weights that explain the evidence. Noisy evidence constrains nothing."""
    model = model_of(problem)
    system = BellmanSystem(problem, model.mean, *model.prior.support)
    tolerance = _tie_tolerance(problem, history)
    cuts = polytope(problem, history)
    normals = cuts.normals / np.where(model.sd > 0, model.sd, 1.0)
    system.cut_weights(normals, cuts.offsets - normals @ model.mean + tolerance)
    for evidence in history:
        if evidence.policy is not None and not is_whole(evidence):
            system.observe(evidence.incentive, evidence.policy, tolerance)
    return system


def examine(problem: Problem, history: Sequence[Evidence], *, beat: float | None = None, nodes: int = 2000) -> Finding:
    """Look for weights that explain the evidence and can be taught the target, or a value above `beat`.

    `beat` is by default the best value seen. Evidence from a learner that is not optimal gives a witness at most.
    """
    system, goal = hidden_system(problem, history), problem.goal
    system.limit_cost(problem.budget * (1 + _LEEWAY))
    if isinstance(goal, Target):
        result, verdict = TargetSearch(system, goal).run(first=True, nodes=nodes), "unteachable"
    else:
        seen = [evidence.value for evidence in history if evidence.exact and evidence.counts]
        beat = max((value for value in seen if value is not None), default=-np.inf) if beat is None else beat
        result, verdict = ValueSearch(system, goal, beat).run(first=True, nodes=nodes), "optimal"
        # Offering nothing needs no margin, so the search does not cover it: it must have been seen.
        if not any(evidence.exact and not evidence.incentive.any() for evidence in history):
            verdict = ""
    if result.best is not None or not exact_learner(problem, history):
        return Finding(witness=result.best)
    status = _feasibility(hidden_system(problem, history))
    if status is LPStatus.INFEASIBLE:
        return Finding("inconsistent")
    if result.failed or status is not LPStatus.OPTIMAL:
        return Finding("numerical_error")
    return Finding(verdict if result.complete and verdict else None)


def inconsistent(problem: Problem, history: Sequence[Evidence]) -> bool:
    """Whether it is proved that no weights in the prior make an optimal learner do all that was seen."""
    return _feasibility(hidden_system(problem, history)) is LPStatus.INFEASIBLE


def least_budget(problem: Problem, history: Sequence[Evidence], *, nodes: int = 2000) -> float:
    """Return a budget below which no weights that explain the evidence can be taught the target."""
    if not isinstance(problem.goal, Target):
        raise ValueError("only a target goal has a least budget")
    system = hidden_system(problem, history if exact_learner(problem, history) else [])
    system.limit_cost(np.inf)
    return TargetSearch(system, problem.goal).run(nodes=nodes, floor=0.0).bound


def _feasibility(system: BellmanSystem) -> LPStatus:
    return system.solve(np.full(system.problem.mdp.n_states, -1), np.zeros(system.problem.mdp.shape))[0]


def _tie_tolerance(problem: Problem, history: Sequence[Evidence]) -> float:
    """Return how far below zero a seen policy's lead can be, if the learner took near-ties for ties all the way."""
    model, mdp = model_of(problem), problem.mdp
    reach = np.minimum(np.maximum(-model.low, model.high), 10.0)
    own = (np.abs(model.own) @ np.append(1.0, reach))[mdp.available.ravel()].max()
    paid = max((np.abs(problem.rewards.payments.matrix @ evidence.incentive).max() for evidence in history), default=0)
    return float(mdp.tie_tolerance * (own + paid) / (1 - mdp.discount) ** 2)

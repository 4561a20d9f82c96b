"""The Bellman system over all weights that the prior's support and the evidence allow, ties included."""

from collections.abc import Sequence

import numpy as np

from teaching_agents.evidence import Evidence
from teaching_agents.posterior.leads import Valuation
from teaching_agents.posterior.model import model_of
from teaching_agents.posterior.policies.polytope import is_whole, polytope
from teaching_gym import Problem
from teaching_gym.checks import Floats
from teaching_gym.solvers.bellman import BellmanSystem
from teaching_gym.solvers.lp import LPStatus

_MOST_ENTRIES = 25_000_000  # of dense normals, 200 MB
_FARTHEST = 10.0  # deviations; a normal weight is taken to be no larger, for the size of rounding errors only


def hidden_system(problem: Problem, history: Sequence[Evidence]) -> BellmanSystem:
    """Return the Bellman system over the weights that explain the evidence. Noisy evidence constrains nothing.

    A whole policy enters as half-spaces, while their dense normals fit in memory. Any other gets values of its own.
    """
    model = model_of(problem)
    system = BellmanSystem(problem, model.mean, *model.prior.support)
    tolerances = _tie_tolerances(problem, history)
    room = _MOST_ENTRIES // (int(problem.rewards.distinct.sum()) * model.n_weights)
    whole = [evidence for evidence in history if is_whole(evidence)][:room]
    cuts = polytope(problem, whole)
    owners = [np.nonzero(problem.rewards.distinct & ~problem.mdp.one_hot(evidence.modes))[0] for evidence in whole]
    normals, offsets = model.in_weights(cuts.normals, cuts.offsets)
    system.cut_weights(normals, offsets + tolerances[np.concatenate([np.empty(0, int), *owners])])
    for evidence in history:
        if evidence.policy is not None and evidence not in whole:
            system.observe(evidence.incentive, evidence.policy, tolerances.max(where=evidence.policy >= 0, initial=0.0))
    return system


def consistency(problem: Problem, history: Sequence[Evidence]) -> LPStatus:
    """Return INFEASIBLE if no weights in the prior make an optimal learner do all that was seen."""
    no_choice, no_margins = np.full(problem.mdp.n_states, -1), np.full(problem.mdp.shape, -np.inf)
    return hidden_system(problem, history).solve(no_choice, no_margins)[0]


def explains(problem: Problem, history: Sequence[Evidence], weights: Floats) -> bool:
    """Whether (K,) weights are in the prior's support, and make an optimal learner do all that was seen."""
    model = model_of(problem)
    valuation, (low, high) = Valuation.of(model), model.prior.support
    plans = (
        (evidence.policy, problem.rewards.merge(valuation.respond(problem.rewards, weights, evidence.incentive)))
        for evidence in reversed(history)
        if evidence.policy is not None
    )
    return bool(((low <= weights) & (weights <= high)).all()) and all(
        (problem.rewards.merge(seen) == planned)[seen >= 0].all() for seen, planned in plans
    )


def _tie_tolerances(problem: Problem, history: Sequence[Evidence]) -> Floats:
    """Return how far below zero each state's leads can be, if the learner took near-ties for ties all the way, (S,)."""
    model, mdp, live = model_of(problem), problem.mdp, problem.goal.live_states
    valuation, reach = Valuation.of(model), np.minimum(np.maximum(-model.low, model.high), _FARTHEST)
    paid = np.abs(model.paid(np.reshape([evidence.incentive for evidence in history], (-1, problem.incentives.size))))
    own = np.abs(model.typical_reward) + (abs(model.features) @ reach).reshape(mdp.shape)
    sizes = np.where(mdp.available, own + valuation.worth * paid.max(axis=0, initial=0.0), 0.0).max(axis=1)
    within_reach = np.where(live, sizes[live].max(), sizes.max())  # no live state leads to one that is not
    return within_reach * valuation.mdp.least_lead(1.0) * valuation.mdp.effective_horizon

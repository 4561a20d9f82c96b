"""The policy to teach next, in one form for every goal."""

from dataclasses import dataclass

import numpy as np

from teaching_agents.posterior.belief import Belief
from teaching_agents.posterior.effort import is_huge, plans_for
from teaching_agents.posterior.simulation import Draws, Simulation
from teaching_gym import Optimal, Problem
from teaching_gym.checks import Bools, Floats, Ints
from teaching_gym.solvers import Sample, best_offer, search_for
from teaching_gym.solvers.ascent import Smoothed, ascend
from teaching_gym.solvers.bellman import BellmanSystem
from teaching_gym.solvers.search import Found, can_branch

_SHARPNESS = (0.25, 1.0, 4.0, 16.0, 64.0)  # η times the typical lead, at each stage of an ascent
_LOCAL_STEPS = 12  # of the local search for a target that no exact search can settle
_ASCENT_STEPS = 8  # in each stage; few suffice, as only the policy that it finds is used


@dataclass(frozen=True, eq=False)
class Subgoal:
    """A `policy` to teach, the (S, A) `options` that would do as well, and the most that may be paid for it."""

    policy: Ints
    options: Bools
    max_spend: float | None

    @classmethod
    def of(cls, problem: Problem, policy: Ints, beat: float = -np.inf) -> "Subgoal":
        """Return the subgoal for a policy that meets the target, or whose value is to be above `beat`."""
        goal = problem.goal
        return cls(policy, goal.options_for(policy), goal.spend_limit(policy, beat, problem.max_spend))

    @classmethod
    def preferred(cls, problem: Problem, weights: Floats) -> "Subgoal":
        """Return the subgoal of the actions that the goal likes best. Among those, the learner's weights decide."""
        allowed = problem.goal.preferred & problem.rewards.distinct
        return cls.of(problem, problem.mdp.solve_within(problem.rewards.table(weights), allowed).policy)

    def allows(self, policy: Ints) -> bool:
        """Whether `policy` takes only the options."""
        return bool(self.options[np.arange(len(policy)), policy].all())


def best_for(problem: Problem, weights: Floats, beat: float = -np.inf) -> Found | None:
    """Return the best that a short search finds for known weights: a way to the target, or a value above `beat`."""
    if problem.goal.has_value and (is_huge(problem) or not can_branch(problem)):
        found = _ascend(problem, weights)
        return found if -found.loss > beat + problem.goal.tolerance else None
    if not can_branch(problem):
        learner = Sample(problem, weights[None], learner=problem.assumed_learner.without_noise())
        offer, met = best_offer(learner, steps=_LOCAL_STEPS)
        return Found(weights, offer, learner.respond(offer).policy[0], problem.incentives.cost(offer)) if met else None
    return search_for(BellmanSystem(problem, weights), beat).run(nodes=plans_for(problem, 300, 20, 60)).best


def _ascend(problem: Problem, weights: Floats) -> Found:
    """Return the best offer met by gradient ascent on the value of an ever greedier learner."""
    learner = Sample(problem, weights[None], learner=problem.assumed_learner.without_noise())
    offers = [problem.incentives.zero()]
    for sharpness in _SHARPNESS:
        offers.append(
            ascend(Smoothed(learner, sharpness / learner.gap), learner, offers[-1][None], _ASCENT_STEPS)[0][0]
        )
    values = learner.means(np.array(offers))
    best = offers[values.argmax()]
    return Found(weights, best, learner.respond(best).policy[0], -values.max())


def central_problem(problem: Problem, belief: Belief) -> Problem:
    """Return the problem for an optimal learner with the belief's central discount and worth, as searches need it."""
    if problem.assumed_learner.is_exact and not belief.has_traits:
        return problem
    valuation = belief.valuation
    discount = None if valuation.mdp.discount == problem.mdp.discount else valuation.mdp.discount
    return problem.assuming(Optimal(discount=discount, worth=valuation.worth), crowd=False)


def trial_learners(problem: Problem, belief: Belief, size: int, rng: np.random.Generator) -> Simulation:
    """Return sampled learners on whom many offers can be tried. One that has to be trained is taken to be optimal."""
    draws = belief.draw(size, rng)
    return Simulation(
        problem, Draws(draws.weights, learner=Optimal()) if problem.assumed_learner.keeps_learning else draws
    )

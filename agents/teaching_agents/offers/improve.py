"""Offers for a value goal: improve where that is likely, and otherwise find out whether anything can."""

import numpy as np

from teaching_agents.beliefs.effort import plans_for
from teaching_agents.offers.courses import Course, best_for
from teaching_agents.offers.gaussian_rule import aim
from teaching_agents.offers.joint import joint_polytope
from teaching_agents.offers.local_search import climb
from teaching_agents.offers.probe import information
from teaching_agents.offers.simulation import Panel

T = dict(hope=1.0, gain=3.0, steps=12000, n=100, worlds=3, kill=3.0, info=1.0)


def improve(problem, goal, belief, beat, witness, rng):
    mdp, distinct = problem.mdp, problem.rewards.distinct
    weights = belief.samples(plans_for(problem, 2000, 24, T["n"]), rng)
    founds = [best_for(problem, each, beat) for each in (belief.mean, *weights[: T["worlds"]])] + [witness]
    policies = {}
    for found in filter(None, founds):
        policies.setdefault(np.where(mdp.reached(found.policy), found.policy, -1).tobytes(), found)
    starts, hopeful = list(problem.incentives.sample(rng, (2,))), []
    for found in policies.values():
        course = Course.of(problem, found.policy, beat)
        starts += [
            found.incentive,
            aim(problem, belief, course.options, boldness=1.5, max_spend=course.max_spend).incentive,
        ]
        if belief.cuts is not None and (joint := joint_polytope(problem, belief, course)):
            if (points := joint.sample(rng, len(weights) // len(policies))) is not None:
                hopeful.append(joint.weights(points))
                starts.append(joint.incentive(joint.centre))
    if not hopeful and witness is not None:
        hopeful.append(witness.weights[None])
    n = len(weights)
    panel = Panel(problem, np.vstack([weights, *hopeful]), belief.eta)

    probe = np.cos(np.arange(mdp.n_states) ** 2 + 1.0)

    def merit(offer):
        response = panel.respond(offer)
        score = panel.score(offer, response)
        gains = np.where(score.within, np.maximum(score.value - beat - goal.tolerance, 0), 0)[:n]
        prints = response.policy @ probe
        kill = 0.0
        if len(prints) > n:
            kill = 1 - (prints[:n, None] == prints[None, n:]).mean()
        counts = np.unique(prints, return_counts=True)[1] / len(prints)
        return (
            T["gain"] * gains.mean() / (goal.best - beat)
            + T["kill"] * kill
            + T["info"] * information(problem, response) / mdp.n_states * 4
            - T["hope"] * (counts * np.log(counts)).sum() / 4
        )

    return climb(
        problem.incentives, merit, starts, rng, plans_for(problem, T["steps"], 200, 100000) // len(panel.weights)
    )

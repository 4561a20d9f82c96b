import numpy as np
import pytest

import teaching_agents as ta
import teaching_gym as tg
from teaching_agents.principals.constant import fit_constant

# From state 0, action a leads to the terminal state 1 + a.
FORK = tg.MDP(np.tile(np.eye(4)[1:], (4, 1, 1)), 0.9, terminal=[1, 2, 3])
PRIOR = tg.UniformPrior([0, 0, 0, -5], [0, 1, 1, -4])


@pytest.mark.parametrize("goal", [tg.TargetPolicy({0: 1}), tg.PrincipalValue([0, 0, 1, 9])], ids=["target", "value"])
def test_the_budget_goes_where_it_can_work(goal):
    offer = fit_constant(tg.Problem(FORK, goal=goal, budget=0.5, prior=PRIOR))
    np.testing.assert_allclose(offer, [0, 0, 0.5, 0], atol=0.02)


def test_it_offers_once_and_the_same_under_every_seed():
    problem = tg.Problem(FORK, goal=tg.TargetPolicy({0: 1}), budget=0.5, prior=PRIOR)
    scenario = tg.Scenario(problem, [0, 1, 0, -5])
    first, second = (ta.teach(scenario, "constant", seed=seed) for seed in (0, 1))
    assert (first.status, first.rounds) == ("stopped", 1)
    np.testing.assert_array_equal(first.history[0].incentive, second.history[0].incentive)


def test_it_needs_a_prior():
    with pytest.raises(ValueError, match="needs a prior"):
        ta.make_principal("constant", tg.Problem(FORK, goal=tg.TargetPolicy({0: 1}), budget=1))

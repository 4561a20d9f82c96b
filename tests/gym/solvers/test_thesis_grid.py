"""The thesis's own case, with figures recomputed independently of this package."""

import numpy as np
import pytest

import teaching_gym as tg
from teaching_gym.domains.child import CHILD, PARENTS, ROUTE
from teaching_gym.solvers import frontier, score_offer

VALUE, EXPERT = tg.load("thesis-value").problem, tg.load("thesis-expert").problem
BUDGETS = {0: -1.6333, 1: -1.6333, 2: 0, 2.6: 0, 2.7: 1.6277, 3: 1.6277, 3.5: 2.1177}


@pytest.mark.parametrize(("margin", "cost"), [(0, 2.6233), (0.007, 2.6697)])
def test_least_cost_of_the_route(margin, cost):
    solution = tg.solve(EXPERT.replace(goal=ROUTE, margin=margin), CHILD)
    assert (solution.status, solution.cost) == ("optimal", pytest.approx(cost, abs=5e-5))
    assert np.flatnonzero(EXPERT.mdp.reached(solution.policy)).tolist() == [0, 1, 2, 3, 7, 11, 15]


def test_least_cost_of_the_whole_policy():
    solution = tg.solve(EXPERT, CHILD)
    assert solution.cost == pytest.approx(2.6998, abs=5e-5)
    assert score_offer(EXPERT, CHILD, np.bincount([3, 7], [1.89, 0.81], 16))[1].success[0]  # Figure 4.4(b)
    short = tg.solve(EXPERT.replace(budget=2.69), CHILD)
    assert (short.status, short.incentive) == ("unteachable", None)
    assert short.least_budget == pytest.approx(solution.cost)


def test_best_value_by_budget():
    points = frontier(VALUE, CHILD, reversed(BUDGETS))
    assert {budget: round(solution.value, 4) for budget, solution in points} == BUDGETS
    assert [budget for budget, _ in points] == list(BUDGETS)
    assert {solution.status for _, solution in points} == {"optimal"}


def test_of_equally_good_policies_the_cheapest_is_bought():
    assert tg.solve(VALUE, CHILD).cost == pytest.approx(2.6697, abs=5e-5)


def test_the_default_frontier_shows_where_the_value_steps_up():
    points = frontier(VALUE, CHILD)
    steps = {round(solution.value, 4): budget for budget, solution in reversed(points)}
    assert steps[1.6277] == pytest.approx(2.6697, abs=5e-5)
    assert tg.solve(VALUE.replace(budget=steps[2.1177] * 0.9999), CHILD).value < 2
    assert frontier(EXPERT.replace(budget=1), CHILD)[-1][1].status == "optimal"
    with pytest.raises(ValueError, match="budgets"):
        frontier(VALUE, CHILD, [-1])


def test_a_budget_of_exactly_the_cost_is_enough():
    for problem in (VALUE, EXPERT):
        first = tg.solve(problem, CHILD)
        again = tg.solve(problem.replace(budget=first.cost), CHILD)
        assert (again.status, again.value) == ("optimal", first.value) and again.cost <= first.cost * (1 + 1e-12)


def test_the_rounded_figure_leaves_the_child_in_the_park():
    incentive = np.bincount([3, 7, 11, 15], [1.17, 1.78, 0.01, 0.03])
    assert not score_offer(EXPERT, CHILD, incentive)[1].success[0]


def test_spending_limits_and_net_values():
    plain = tg.solve(VALUE, CHILD)
    capped = tg.solve(VALUE.replace(max_spend=0.5 * plain.payments), CHILD)
    assert capped.payments <= 0.5 * plain.payments and capped.value < plain.value
    net = tg.solve(VALUE.replace(goal=tg.PrincipalValue(PARENTS, net=True)), CHILD)
    assert net.value == pytest.approx(plain.value - net.payments) and net.payments <= plain.payments + 1e-9

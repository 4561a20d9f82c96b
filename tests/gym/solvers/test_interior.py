"""The interior-point method gives the simplex method's answers."""

import numpy as np
import pytest

import teaching_gym as tg
from teaching_gym.domains import random_mdp
from teaching_gym.solvers import bellman, can_teach, exact, score_offer


@pytest.fixture
def interior(monkeypatch):
    """Return what sends every one-program search to that method, and the list of its answers."""

    def switch_on():
        answers, solve = [], bellman.solve_interior
        monkeypatch.setattr(exact, "_suits_interior", lambda search: search.is_one_program)
        monkeypatch.setattr(bellman, "solve_interior", lambda *terms: answers.append(solve(*terms)) or answers[-1])
        return answers

    return switch_on


def expert_problem(seed, states=30, actions=12, **keywords):
    """So many actions that the first rows are too few."""
    rng = np.random.default_rng(seed)
    mdp, (weights, expert) = random_mdp(states, rng, actions=actions, successors=3), rng.uniform(-1, 1, (2, states))
    terms = tg.Incentives(
        ["state", "state-action"][seed % 2], low=-0.2 * (seed % 3 == 0), costs=1.0 + seed % 5, **keywords
    )
    goal = tg.TargetPolicy(mdp.solve(expert).policy)
    return tg.Problem(mdp, goal=goal, budget=1000, margin=0.001, incentives=terms), weights


@pytest.mark.parametrize("seed", range(12))
def test_it_finds_the_least_cost(seed, interior):
    problem, weights = expert_problem(seed)
    if seed % 4 == 1:
        problem = problem.replace(max_spend=1.05 * tg.solve(problem, weights).payments)
    expected, answers = tg.solve(problem, weights), interior()
    solution = tg.solve(problem, weights)
    assert len(answers) == 1 and answers[0] is not None
    assert solution.status == "optimal" and solution.cost == pytest.approx(expected.cost, rel=1e-7)
    assert score_offer(problem, weights, solution.incentive)[1].success[0]
    assert np.abs(solution.incentive[solution.incentive != 0]).min() > 1e-7
    assert expected.margin_cost * (1 - 1e-6) <= solution.margin_cost <= 1.5 * expected.margin_cost


def test_only_the_simplex_method_says_unteachable(interior):
    problem, weights = expert_problem(2, high=0.01)
    answers = interior()
    assert tg.solve(problem, weights).status == "unteachable"
    assert answers == [None]


@pytest.mark.parametrize("share", [0.99, 1.01])
def test_a_large_learner_is_teachable_from_its_least_cost_on(share, interior):
    problem, weights = expert_problem(4, states=60, actions=60)
    least, answers = tg.solve(problem, weights).cost, interior()
    assert can_teach(problem.replace(budget=share * least), weights) == (share > 1)
    assert answers[0] is not None

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import teaching_gym as tg
from teaching_gym.domains import grid_mdp, maze_mdp, parse_options, random_mdp


def test_the_parents_values_are_the_thesis_figures():
    scenario = tg.load("thesis-value")
    mdp, parents = scenario.problem.mdp, scenario.problem.goal.reward
    through = ["down" if state % 4 == 3 else "right" for state in range(16)]
    around = ["right" if state >= 12 else "down" for state in range(16)]
    values = [mdp.evaluate(policy, parents)[0] for policy in (mdp.solve(scenario.weights).policy, through, around)]
    assert values == pytest.approx([-1.6333, 1.6277, 2.1177], abs=5e-5)
    assert scenario.problem.goal.best == pytest.approx(values[2])


def test_the_thesis_incentive_sends_the_child_home_through_the_park():
    scenario = tg.load("thesis-expert")
    problem, mdp = scenario.problem, scenario.problem.mdp
    policy = mdp.solve(problem.rewards.table(scenario.weights, problem.read_incentive({3: 1.89, 7: 0.81}))).policy
    assert np.flatnonzero(mdp.reached(policy)).tolist() == [0, 1, 2, 3, 7, 11, 15]
    assert problem.goal.right(policy).all()


@pytest.mark.parametrize(
    ("name", "named", "budget"), [("frozen-lake", 11, 2), ("cliff-walking", 13, 10), ("taxi", 380 - 4, 5)]
)
def test_gymnasiums_tasks_ask_for_optimal_play(name, named, budget):
    problem = tg.load(name).problem  # terminal states, of which Taxi has four, are not named
    assert (problem.goal.wanted.any(axis=1).sum(), problem.budget) == (named, budget)
    assert problem.goal.right(problem.mdp.solve(problem.rewards.base).policy).all()


def test_options_are_read_as_people_type_them():
    options = parse_options("a=.95, b=1e-3,c=007,d=+2,e=5.,f=True,g=none,h=state-action,")
    assert options == {"a": 0.95, "b": 0.001, "c": 7, "d": 2, "e": 5, "f": True, "g": None, "h": "state-action"}
    assert [type(options[key]) for key in "cef"] == [int, float, bool]
    assert tg.load("grid:discount=.95,budget=1").problem.mdp.discount == 0.95


def test_a_slip_goes_in_a_random_direction():
    mdp = grid_mdp(np.array([[1, 1, 0], [1, 1, 1]], bool), 0.9, slip=0.4)
    assert mdp.dense()[1, mdp.actions.index("down")] == pytest.approx([0.1, 0.2, 0, 0.7, 0])
    assert mdp.dense()[1, mdp.actions.index("stay")].tolist() == [0, 1, 0, 0, 0]


@pytest.mark.parametrize("generate", [maze_mdp, random_mdp])
@pytest.mark.parametrize("states", [2, 3, 16, 37])
def test_generated_mdps_have_the_size_asked_for_and_communicate(generate, states):
    for seed in range(5):
        mdp = generate(states, np.random.default_rng(seed))
        assert mdp.shape == (states, 4)
        assert connected_components(mdp.dense().sum(axis=1), connection="strong")[0] == 1


@pytest.mark.parametrize("name", ["grid", "maze", "random-mdp"])
@pytest.mark.parametrize("goal", ["target", "route"])
def test_tightness_is_the_budget_over_the_least_that_would_do(name, goal):
    scenario = tg.load(f"{name}:states=11,goal={goal},tightness=1.1,seed=3")
    assert scenario.problem.mdp.n_states == 11
    assert scenario.problem.budget == pytest.approx(1.1 * tg.solve(scenario.problem, scenario.weights).least_budget)


def test_a_generated_problem_depends_on_its_seed_alone():
    def numbers(seed):
        problem = tg.load("random-mdp", seed=seed, goal="value", features=3).problem
        return [problem.budget, *problem.mdp.matrix.data, *problem.goal.table.ravel()]

    assert numbers(1) == numbers(1) != numbers(2)

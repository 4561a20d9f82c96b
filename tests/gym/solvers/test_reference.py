"""The thesis's programs against the planner, enumeration and `tg.solve`; and its theorems."""

import numpy as np
import pulp
import pytest

import teaching_gym as tg
from teaching_by_enumeration import policies, small_problem
from teaching_gym import reference
from teaching_gym.domains import random_mdp
from teaching_gym.reference.notation import irl_rows


def plain(seed, goal):
    """A problem in the thesis's model, whose ε is the margin over γ for a target."""
    return small_problem(seed, goal, extras=False)


def test_program_2_5_gives_the_planners_values():
    for seed in range(20):
        problem, reward = plain(seed, "value")
        assert reference.program_2_5(problem.mdp, reward).values == pytest.approx(problem.mdp.solve(reward).values)


def test_program_3_12_is_what_solve_finds_and_2_25_is_no_cheaper():
    taught = 0
    for seed in range(100):
        problem, reward = plain(seed, "target")
        mdp, expert_reward = problem.mdp, np.random.default_rng(seed).uniform(0.1, 1, len(reward))
        expert = mdp.solve(expert_reward).policy
        problem = problem.replace(goal=tg.TargetPolicy(expert))
        solution = tg.solve(problem, reward)
        result = reference.program_3_12(mdp, reward, expert, problem.budget, epsilon=problem.margin / mdp.discount)
        if result.status == "optimal":
            assert solution.cost == pytest.approx(result.objective, abs=1e-6), seed
        else:
            assert result.status == "infeasible" and (solution.status == "unteachable" or solution.cost == 0), seed
        taught += result.status == "optimal"
        multiple = reference.program_2_25(mdp, reward, expert_reward, 1e3)
        scale = max((reward / expert_reward).max(), 1e-6)
        assert multiple.incentive == pytest.approx(scale * expert_reward - reward, abs=1e-6), seed
        assert tg.solve(problem.replace(margin=0, budget=1e3), reward).cost <= multiple.objective + 1e-4, seed
    assert 30 < taught < 95


def test_the_big_m_programs_bracket_solve():
    for seed in range(40):
        problem, reward = plain(seed, "value")
        terms, best = (problem.mdp, reward, problem.goal.table[:, 0], problem.budget), tg.solve(problem, reward).value
        mended = reference.program_3_39(*terms, epsilon=problem.margin)
        assert (mended.status, mended.objective) == ("optimal", pytest.approx(best, abs=1e-4)), seed
        printed = reference.program_3_39(*terms, epsilon=problem.margin, everywhere=True)
        assert printed.status == "infeasible" or printed.objective <= best + 1e-4, seed
        assert reference.program_2_8(*terms).objective >= best - 1e-4, seed


def test_program_3_39_as_printed_cannot_offer_nothing():
    scenario = tg.load("thesis-value")
    terms = scenario.problem.mdp, scenario.weights, scenario.problem.goal.table[:, 0], 0
    assert reference.program_3_39(*terms, epsilon=0.007, everywhere=True).status == "infeasible"


def test_a_stopped_program_is_not_called_optimal():
    scenario = tg.load("thesis-value")
    terms = scenario.problem.mdp, scenario.weights, scenario.problem.goal.table[:, 0], 3
    result = reference.program_3_39(*terms, epsilon=0.007, solver=reference.highs(timeLimit=0.01))
    assert result.status == "stopped" and result.objective >= -1.6334


def test_program_3_67_buys_the_value_with_the_slack_it_reports():
    for seed in range(1, 20, 2):
        problem, reward = plain(seed, "value")
        mdp, goal, best = problem.mdp, problem.goal.table[:, 0], tg.solve(problem, reward).value
        result = reference.program_3_67(mdp, reward, goal, problem.budget, at_least=best - 1e-6, epsilon=problem.margin)
        plan = mdp.solve(reward + result.incentive)
        assert mdp.start @ mdp.evaluate(plan.policy, goal) == pytest.approx(best), seed
        slack = plan.values - np.sort(np.where(problem.rewards.distinct, plan.q, -np.inf))[:, -2]
        assert result.objective == pytest.approx(slack[np.isfinite(slack)].sum(), abs=1e-4), seed


def test_program_5_1_adds_up_the_agents():
    cases = [plain(seed, "target") for seed in (3, 4)]
    agents = [(p.mdp, reward, p.mdp.solve(np.arange(len(reward)) ** 0.5).policy) for p, reward in cases]
    costs = [
        tg.solve(tg.Problem(mdp, goal=tg.TargetPolicy(expert), budget=99, margin=0.01 * mdp.discount), reward).cost
        for mdp, reward, expert in agents
    ]
    assert reference.program_5_1(agents, 99, epsilon=0.01).objective == pytest.approx(sum(costs))
    assert reference.program_5_1(agents, 0.99 * sum(costs), epsilon=0.01).status == "infeasible"


def test_program_3_17_explains_the_policy_until_the_phase_transition():
    mdp = random_mdp(6, np.random.default_rng(0), successors=3)
    policy = mdp.solve(np.arange(6.0)).policy
    reward = reference.program_3_17(mdp, policy, penalty=0.01, bound=2).reward
    assert np.abs(reward).max() == pytest.approx(2)
    assert mdp.evaluate(policy, reward) == pytest.approx(mdp.solve(reward).values)
    assert not reference.program_3_17(mdp, policy, penalty=100, bound=2).reward.any()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_installed_solver_gives_the_same_answer():
    problem, reward = plain(7, "value")
    terms, best = (problem.mdp, reward, problem.goal.table[:, 0], problem.budget), tg.solve(problem, reward).value
    for name in pulp.listSolvers(onlyAvailable=True):
        solver = reference.highs() if name == "HiGHS" else pulp.getSolver(name, msg=False)
        result = reference.program_3_39(*terms, epsilon=problem.margin, solver=solver)
        assert (result.status, result.objective) == ("optimal", pytest.approx(best, abs=1e-3)), name


def test_theorem_1_the_irl_constraints_hold_just_for_optimal_policies():
    for seed in range(20):
        problem, reward = plain(seed, "value")
        best = problem.mdp.solve(reward).values
        for policy in policies(problem.rewards.distinct):
            holds = all(row @ reward >= -1e-9 for _, row in irl_rows(problem.mdp, policy))
            assert holds == np.allclose(problem.mdp.evaluate(policy, reward), best, rtol=0, atol=1e-8), seed


def test_lemma_3_a_small_change_of_reward_changes_q_and_slack_little():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        mdp = random_mdp(6, rng, successors=1 + seed % 3, discount=rng.uniform(0.1, 0.99))
        reward, delta, gamma = rng.normal(size=6), rng.uniform(0, 1), mdp.discount
        change = mdp.solve(reward + delta * rng.choice([-1, 1], 6)).q - mdp.solve(reward).q
        assert np.abs(change).max() <= delta / (1 - gamma) + 1e-9  # 3.24
        assert np.ptp(change, axis=1).max() <= 2 * delta * gamma / (1 - gamma) + 1e-9  # 3.25


def test_lemma_4_an_offer_works_for_a_whole_hypercube_of_rewards():
    for seed in range(30):
        scenario = tg.load(f"random-mdp:states=6,successors=2,discount=0.6,tightness=1.1,seed={seed}")
        problem, gamma = scenario.problem, 0.6
        offer = tg.solve(problem, scenario.weights).incentive
        corners = np.array(list(np.ndindex(*[2] * 6))) * 2.0 - 1
        rewards = scenario.weights + 0.999 * problem.margin * (1 - gamma) / (2 * gamma) * corners
        assert problem.goal.right(problem.mdp.solve_batch(problem.rewards.tables(rewards, offer[None])).policy).all()

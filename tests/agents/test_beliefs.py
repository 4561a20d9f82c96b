import gymnasium as gym
import numpy as np
import pytest
from scipy import optimize, sparse, special

import teaching_agents as ta
import teaching_gym as tg
from teaching_agents.offers import gaussian_rule
from teaching_agents.offers.newton import DenseSlopes, derivatives, maximise
from teaching_agents.posterior.leads import Leads
from teaching_agents.posterior.model import model_of
from teaching_by_enumeration import small_problem

PRIORS = {"uniform": tg.UniformPrior(-1, 1), "normal": tg.NormalPrior(0, 0.5), "beta": tg.BetaPrior(2, 3)}


def q_values(problem, weights, incentive):
    return problem.mdp.solve_batch(problem.rewards.tables(weights, np.tile(incentive, (len(weights), 1)))).q


@pytest.mark.parametrize("seed", range(10))
def test_leads_match_policy_evaluation(seed):
    problem, weights = small_problem(seed, "target")
    mdp, model, rng = problem.mdp, model_of(problem), np.random.default_rng(seed)
    policy, incentive = (rng.random(mdp.shape) * mdp.available).argmax(axis=1), problem.incentives.sample(rng)
    reward = problem.rewards.table(weights, incentive)
    values = mdp.evaluate(policy, reward)
    expected = (values[:, None] - reward).ravel() - mdp.discounted @ values
    leads = Leads(model, policy, mdp.available)
    found = leads.constant + leads.by_weight @ model.standard(weights) + leads.by_lever @ incentive
    np.testing.assert_allclose(found, expected[leads.pairs], atol=1e-9)


@pytest.mark.parametrize("prior", PRIORS)
def test_the_belief_matches_rejection_sampling(prior):
    problem, rng = tg.load("random-mdp:states=4,actions=2,successors=2,budget=1").problem, np.random.default_rng(0)
    problem = problem.replace(prior=PRIORS[prior])
    principal, kept = ta.make_principal("bayesian", problem, seed=0), problem.prior.sample(rng, 100_000)
    for incentive in (problem.incentives.zero(), problem.incentives.sample(rng)):
        policies = q_values(problem, kept, incentive).argmax(axis=2)
        principal.tell(incentive, policies[0])
        kept = kept[(policies == policies[0]).all(axis=1)]
    belief, sd = principal.belief, kept.std(axis=0)
    np.testing.assert_allclose((belief.mean - kept.mean(axis=0)) / sd, 0, atol=0.15)
    np.testing.assert_allclose(belief.sd / sd, 1, atol=0.2)
    np.testing.assert_allclose((belief.intervals(0.8) - np.quantile(kept, [0.1, 0.9], axis=0).T).T / sd, 0, atol=0.25)


def test_the_belief_from_counts_matches_importance_sampling():
    env = gym.make(
        "PolicyTeach-v0",
        problem="random-mdp:states=6,features=3,budget=1",
        learner=tg.Softmax(2),
        observe="trajectories",
        episodes=2,
        draw="any",
    )
    problem, rng = env.unwrapped.problem, np.random.default_rng(0)
    principal, weights, logs = ta.make_principal("bayesian", problem), problem.prior.sample(rng, 30_000), 0.0
    env.reset(seed=0)
    for incentive in problem.incentives.sample(rng, (6,)):
        counts = env.step(incentive)[0]
        principal.tell(incentive, tg.VisitCounts(counts))
        logs += (special.log_softmax(2 * q_values(problem, weights, incentive), axis=2) * counts).sum(axis=(1, 2))
    mean = special.softmax(logs) @ weights
    sd = np.sqrt(special.softmax(logs) @ (weights - mean) ** 2)
    np.testing.assert_allclose((principal.belief.mean - mean) / sd, 0, atol=0.35)
    np.testing.assert_allclose(principal.belief.sd / sd, 1, atol=0.25)


@pytest.mark.parametrize("z", [-300.0, -20.1, -19.9, -3.0, 0.0, 5.0, 9.0])
def test_probit_matches_scipy(z):
    slope = np.exp(-z * z / 2 - special.log_ndtr(z)) / np.sqrt(2 * np.pi)
    value, gradient = derivatives(np.array([z]))
    np.testing.assert_allclose([value, *gradient], [special.log_ndtr(z), slope], rtol=1e-4, atol=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_the_newton_method_matches_slsqp(seed):
    rng = np.random.default_rng(seed)
    slopes, offsets, limits = 3 * rng.normal(size=(12, 6)), rng.normal(size=12), 2 * rng.random((2, 6))
    shares = maximise(DenseSlopes(slopes), offsets, limits, np.zeros(6))
    other = optimize.minimize(
        lambda y: -special.log_ndtr(slopes @ y + offsets).sum(),
        np.zeros(6),
        method="SLSQP",
        bounds=[(0, 1)] * 6,
        constraints=optimize.LinearConstraint(limits, ub=1),
    )
    assert (limits @ shares <= 1).all()
    assert derivatives(slopes @ shares + offsets)[0] == pytest.approx(-other.fun, abs=5e-3)


def test_sparse_and_dense_rules_agree(monkeypatch):
    scenario = tg.load("maze:states=30,features=5,tightness=1.2")
    problem, belief = scenario.problem, ta.teach(scenario, seed=0, max_rounds=0).principal.belief
    dense = gaussian_rule.gaussian_offer(problem, belief, problem.goal.options)
    monkeypatch.setattr(gaussian_rule, "_MOST_DENSE", 0)
    sparse = gaussian_rule.gaussian_offer(problem, belief, problem.goal.options)
    np.testing.assert_allclose(sparse.incentive, dense.incentive, atol=1e-3 * problem.budget)


def test_too_many_weights_are_refused():
    problem = tg.load("grid:states=3600,budget=1").problem
    with pytest.raises(ValueError, match="use features"):
        ta.make_principal("bayesian", problem)


def test_too_many_pairs_are_refused_however_few_the_weights():
    states, actions = 1001, 500
    moves = sparse.csr_array(sparse.kron(sparse.eye_array(states), np.ones((actions, 1))))
    features = {"only": [0]}
    problem = tg.Problem(
        tg.MDP(moves, 0.5), goal=tg.TargetPolicy({0: 1}), budget=1, features=features, prior=tg.UniformPrior(0, 1)
    )
    with pytest.raises(ValueError, match="500,500 available state-action pairs, and the limit is 500,000"):
        ta.make_principal("bayesian", problem)


def test_a_partial_policy_told_again_adds_nothing_and_keeps_the_truth():
    scenario = tg.load("grid:states=9,goal=route,tightness=1.5")
    problem, mdp, rng = scenario.problem, scenario.problem.mdp, np.random.default_rng(0)
    principal, rounds = ta.make_principal("bayesian", problem, seed=0), []
    for incentive in problem.incentives.sample(rng, (4,)):
        policy = mdp.solve(problem.rewards.table(scenario.weights, incentive)).policy
        rounds.append((incentive, np.where(mdp.reached(policy), policy, -1)))
        principal.tell(*rounds[-1])
    once = principal.belief
    for incentive, seen in rounds * 10:
        principal.tell(incentive, seen)
    np.testing.assert_allclose(principal.belief.sd, once.sd, rtol=0.02)
    assert (np.abs(principal.belief.mean - scenario.weights) < 3 * once.sd).all()

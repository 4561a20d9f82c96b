"""What principals do where the leads' slopes are no matrix, and where no search can branch."""

import numpy as np
import pytest
from scipy import optimize, special

import teaching_agents as ta
import teaching_gym as tg
from teaching_agents.offers.newton import derivatives, maximise
from teaching_agents.offers.sides import Sides
from teaching_agents.offers.sparse_slopes import BandedSlopes, IterativeSlopes, SparseSlopes
from teaching_agents.posterior.leads import Leads
from teaching_agents.posterior.model import model_of
from teaching_agents.posterior.policies.system import consistency, explains
from teaching_gym.domains import grid_mdp, random_mdp
from teaching_gym.solvers import can_teach, lp
from teaching_gym.solvers.search import can_branch


@pytest.mark.parametrize("form", [SparseSlopes, BandedSlopes, IterativeSlopes])
@pytest.mark.parametrize("name", ["maze:states=20", "random-mdp:states=20,successors=3"])
def test_each_form_of_the_slopes_reaches_the_optimum_of_slsqp(form, name):
    problem = tg.load(f"{name},features=3,tightness=0.8").problem
    policy = problem.goal.options.argmax(axis=1)
    leads, sides = Leads(model_of(problem), policy, problem.goal.rivals), Sides.of(problem, policy)
    scale = np.random.default_rng(0).uniform(0.05, 0.5, len(leads.pairs))
    matrix, offsets = leads.by_lever[:, sides.lever] * sides.reach / scale[:, None], leads.constant / scale - 1
    slopes = form(leads, sides, scale)
    slopes.corrections = 2
    shares = maximise(slopes, offsets, sides.limits, np.zeros(len(sides.lever)))
    other = optimize.minimize(
        lambda y: -special.log_ndtr(matrix @ y + offsets).sum(),
        np.zeros(len(shares)),
        method="SLSQP",
        bounds=[(0, 1)] * len(shares),
        constraints=optimize.LinearConstraint(sides.limits, ub=1),
        options={"maxiter": 500},
    )
    assert (sides.limits @ shares <= 1).all()
    assert derivatives(matrix @ shares + offsets)[0] == pytest.approx(-other.fun, rel=2e-3)


def scattered_target(share):
    """Three states of a densely connected MDP are named. The budget is this share of one that surely does."""
    rng = np.random.default_rng(5)
    mdp, features = random_mdp(210, rng, successors=15), rng.normal(size=(210, 4, 3))
    weights = rng.uniform(-1, 1, 3)
    plan, named = mdp.solve(features @ weights), [7, 50, 99]
    wanted = {state: int(plan.q[state].argmin()) for state in named}
    enough = sum(plan.values[state] - plan.q[state, action] + 0.01 for state, action in wanted.items())
    problem = tg.Problem(
        mdp,
        goal=tg.TargetPolicy(wanted),
        budget=share * enough,
        margin=0.001,
        features=features,
        prior=tg.UniformPrior(-1, 1),
        incentives="state-action",
    )
    return tg.Scenario(problem, weights)


@pytest.mark.parametrize(("share", "status"), [(1.3, "taught"), (0.2, "unlikely")])
def test_a_scattered_target_on_a_large_mdp_takes_no_large_program(share, status, monkeypatch):
    scenario, minimise = scattered_target(share), lp.LinearProgram.minimise

    def only_small(program, *objective):
        assert program.n_rows < scenario.problem.mdp.n_pairs
        return minimise(program, *objective)

    monkeypatch.setattr(lp.LinearProgram, "minimise", only_small)
    assert not can_branch(scenario.problem)
    assert ta.teach(scenario, seed=0).status == status
    assert can_teach(scenario.problem, scenario.weights) == (status == "taught")


def test_a_target_in_many_states_of_a_large_grid_is_found_teachable():
    mdp, rng = grid_mdp(np.ones((26, 26), bool), 0.95, slip=0.3), np.random.default_rng(1)
    expert, weights = rng.uniform(-1, 1, (2, mdp.n_states))
    wanted = np.where(rng.random(mdp.n_states) < 0.5, mdp.solve(expert).policy, -1)
    problem = tg.Problem(mdp, goal=tg.TargetPolicy(wanted), budget=250, margin=0.007)
    assert not can_branch(problem) and can_teach(problem, weights)


def test_a_whole_target_on_the_same_mdp_still_gets_its_proof():
    scenario = scattered_target(0.2)
    worst = scenario.problem.mdp.solve(-scenario.problem.rewards.table(scenario.weights)).policy
    problem = scenario.problem.replace(goal=tg.TargetPolicy(worst))
    assert ta.teach(tg.Scenario(problem, scenario.weights), seed=0).status == "unteachable"


def test_weights_explain_a_history_only_if_it_is_consistent():
    scenario = tg.load("maze:states=12,features=3,tightness=1.2")
    problem, rng = scenario.problem, np.random.default_rng(0)
    principal = ta.make_principal("random", problem)
    for offer in problem.incentives.sample(rng, (3,)):
        policy = problem.mdp.solve(problem.rewards.table(scenario.weights, offer)).policy
        principal.tell(offer, np.where(rng.random(12) < 0.6, policy, -1))
    assert explains(problem, principal.history, scenario.weights)
    assert not explains(problem, principal.history, -scenario.weights)
    assert consistency(problem, principal.history) is lp.LPStatus.OPTIMAL
    principal.tell(offer, problem.mdp.solve(-problem.rewards.table(scenario.weights, offer)).policy)
    assert not explains(problem, principal.history, scenario.weights)
    assert consistency(problem, principal.history) is lp.LPStatus.INFEASIBLE

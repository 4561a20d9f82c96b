import itertools

import numpy as np
import pytest

import teaching_agents as ta
import teaching_gym as tg


def chooser(discount=0.9, actions=("idle", "work"), **options):
    """One choice between two terminal states. Teaching costs the gap in weights, plus margin / discount."""
    transitions = np.zeros((3, 2, 3))
    transitions[0, actions.index("idle"), 1] = transitions[0, actions.index("work"), 2] = 1
    mdp = tg.MDP(transitions, discount, terminal=[1, 2], states=["home", "sofa", "desk"], actions=actions)
    defaults = {"goal": tg.TargetPolicy({"home": "work"}), "budget": 1, "margin": 0.01, "prior": tg.UniformPrior(0, 2)}
    return tg.Problem(mdp, **defaults | options)


def random_problem(rng, states, actions, **options):
    mdp = tg.MDP(rng.dirichlet(np.ones(states), (states, len(actions))), rng.uniform(0.5, 0.95), actions=actions)
    goal = tg.PrincipalValue(rng.normal(size=mdp.shape))
    return tg.Problem(mdp, goal=goal, budget=1, margin=1e-4, base_reward=rng.normal(size=mdp.shape) / 5, **options)


def test_a_shared_budget_teaches_a_pair_whom_an_even_split_cannot():
    ann, bob = chooser(0.9), chooser(0.5, ("work", "idle"))
    weights = {"ann/sofa": 1.5, "bob/sofa": 0.2}
    assert tg.solve(ann, {"sofa": 1.5}).status == "unteachable"
    assert tg.solve(bob, {"sofa": 0.2}).status == "optimal"
    pair = tg.combine({"ann": ann, "bob": bob})
    solution = tg.solve(pair, weights)
    assert pair.budget == 2
    assert solution.cost == pytest.approx(1.5 + 0.01 / 0.9 + 0.2 + 0.01 / 0.5, rel=1e-4)
    assert ta.teach(tg.Scenario(pair, weights), seed=0).status == "taught"
    assert ta.teach(tg.Scenario(ann, {"sofa": 1.5}), seed=0).status == "unteachable"


@pytest.mark.parametrize("kind", ["state", "state-action"])
@pytest.mark.parametrize("seed", range(4))
def test_each_learner_behaves_as_it_would_alone(seed, kind):
    rng = np.random.default_rng(seed)
    parts = {
        "a": random_problem(rng, 3, ["x", "y"], features=kind, incentives=kind, headcount=2),
        "b": random_problem(rng, 4, ["z", "y", "x"] if seed % 2 else ["x", "y"], features=kind, incentives=kind),
    }
    weights = [rng.normal(size=part.n_weights) for part in parts.values()]
    offers = [part.incentives.sample(rng) for part in parts.values()]
    whole = tg.combine(parts)
    plan = whole.mdp.solve(whole.rewards.table(np.concatenate(weights), np.concatenate(offers)))
    actions, values, worth = [], [], 0
    for part, w, x in zip(parts.values(), weights, offers, strict=True):
        alone = part.mdp.solve(part.rewards.table(w, x))
        actions += [part.mdp.actions[a] for a in alone.policy]
        values += list(alone.values)
        worth += part.headcount * part.mdp.evaluate(alone.policy, part.goal.table)[0]
    assert [whole.mdp.actions[a] for a in plan.policy] == actions
    assert plan.values == pytest.approx(values)
    assert whole.score(tg.Response(plan.policy[None]), np.concatenate(offers)[None]).value[0] == pytest.approx(worth)


@pytest.mark.parametrize("seed", range(4))
def test_a_public_offer_is_as_good_as_the_best_on_a_grid(seed):
    rng = np.random.default_rng(seed)
    levers = {"p": [(0, "y"), (1, "x")], "q": [(2, "y")]}
    types = {name: random_problem(rng, 3, ["x", "y"], incentives=levers) for name in "ab"}
    weights, shares = {name: rng.normal(size=3) for name in types}, {"a": 0.3, "b": 0.7}

    def worth(offer):
        policies = {
            name: part.mdp.solve(part.rewards.table(weights[name], offer)).policy for name, part in types.items()
        }
        return sum(shares[name] * part.mdp.evaluate(policies[name], part.goal.table)[0] for name, part in types.items())

    whole = tg.population(types, shares=shares)
    solution = tg.solve(whole, np.concatenate(list(weights.values())))
    grid = [np.array(offer) for offer in itertools.product(np.linspace(0, 0.99, 12), repeat=2) if sum(offer) < 0.995]
    assert whole.incentives.names == ("p", "q")
    assert solution.value == pytest.approx(worth(solution.incentive))
    assert solution.value >= max(map(worth, grid)) - 1e-9


def test_a_public_offer_is_paid_to_all_who_take_it():
    part = chooser(goal=tg.PrincipalValue({"desk": 1.0}, net=True), budget=2)
    crowd = tg.population({"keen": part, "slow": part}, shares={"keen": 90, "slow": 10})
    solution = tg.solve(crowd, {"keen/sofa": 0.2, "slow/sofa": 0.8})
    assert solution.value == pytest.approx(90 * 0.9 * (1 - 0.2 - 0.01 / 0.9), rel=1e-4)


def test_uniform_and_beta_priors_mix():
    prior = tg.combine({"a": chooser(), "b": chooser(prior=tg.BetaPrior(2, 6))}).prior
    assert prior.moments[0] == pytest.approx([1, 1, 1, 0.25, 0.25, 0.25])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"goal": tg.PrincipalValue({"desk": 1})}, "kind of goal"),
        ({"prior": tg.NormalPrior()}, "kind of prior"),
        ({"prior": None}, "kind of prior"),
        ({"learner": "softmax"}, "assumed learner"),
        ({"max_spend": 1}, "max_spend"),
        ({"budget": 5}, "same budget"),
        ({"incentives": tg.Incentives(high=1)}, "other bounds"),
    ],
)
def test_learners_that_do_not_fit_together_are_named(options, cause):
    with pytest.raises(ValueError, match=cause) as error:
        tg.population({"a": chooser(), "b": chooser(**options)})
    assert "'b'" in str(error.value)

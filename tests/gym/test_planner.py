import signal

import gymnasium as gym
import numpy as np
import pytest
from quantecon.markov import DiscreteDP
from scipy import sparse
from scipy.sparse.linalg import spsolve

import teaching_gym as tg
from small_mdps import random_world, shop
from teaching_gym.domains import grid_mdp, random_mdp
from teaching_gym.mdp import planning


@pytest.mark.parametrize("successors", [1, 2, None])
@pytest.mark.parametrize("discount", [0.3, 0.9, 0.999])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
def test_solve_equals_enumeration(successors, discount, scale):
    rng = np.random.default_rng([successors or 0, int(discount * 1000), int(scale)])
    for trial in range(12):
        world = random_world(rng, rng.integers(2, 6), discount=discount, successors=successors)
        mdp = world.mdp(as_sparse=trial % 2)
        # Whole-number rewards by state make ties common.
        given = scale * (rng.normal(size=mdp.shape) if trial % 3 == 0 else rng.integers(-1, 2, mdp.n_states))
        values, q = world.best(given.reshape(mdp.n_states, -1) + np.zeros(mdp.shape))
        size = max(np.abs(values).max(), scale)
        plan = mdp.solve(given)
        np.testing.assert_allclose(plan.values, values, rtol=0, atol=1e-11 * size)
        np.testing.assert_allclose(plan.q, q, rtol=0, atol=1e-11 * size)
        np.testing.assert_array_equal(plan.policy, (q >= values[:, None] - 1e-11 * size).argmax(axis=1))
        for _ in range(3):
            warm = world.random_policy(rng).argmax(axis=1)
            np.testing.assert_array_equal(mdp.solve(given, warm=warm).policy, plan.policy)


def test_each_state_may_have_its_own_discount():
    rng = np.random.default_rng(0)
    for successors in (1, 3) * 10:
        world = random_world(rng, discount=rng.uniform(0.1, 0.99, 4), successors=successors)
        reward = rng.normal(size=(4, 3))
        np.testing.assert_allclose(world.mdp().solve(reward).values, world.best(reward)[0], atol=1e-10)


@pytest.mark.parametrize("states", [16, 41, 150])
@pytest.mark.parametrize("successors", [1, 3, None])
@pytest.mark.parametrize("discount", [0.9, 0.999])
def test_solve_equals_quantecon(states, successors, discount):
    rng = np.random.default_rng(states)
    world = random_world(rng, states, 4, discount=discount, successors=successors, plain=True)
    reward = rng.normal(size=(states, 4))
    theirs = DiscreteDP(reward, world.transitions, discount).solve("policy_iteration")
    plan = world.mdp().solve(reward)
    np.testing.assert_array_equal(plan.policy, theirs.sigma)
    np.testing.assert_allclose(plan.values, theirs.v, rtol=1e-10)


@pytest.mark.parametrize(("states", "successors"), [(20, 17), (20, None), (90, 30), (90, None)])
def test_plans_on_long_rows_meet_the_bellman_equation(states, successors):
    rng = np.random.default_rng(states)
    world, reward = random_world(rng, states, discount=0.99, successors=successors), rng.normal(size=(states, 3))
    plan = world.mdp().solve(reward)
    values = world.values(plan.policy, reward)
    q = np.where(world.available, reward + 0.99 * world.transitions @ values, -np.inf)
    np.testing.assert_allclose(plan.q, q, atol=1e-10)
    np.testing.assert_allclose([plan.values, q.max(axis=1)], [values, values], atol=1e-10)


@pytest.mark.parametrize("slip", [0.0, 0.3])
@pytest.mark.parametrize("discount", [0.95, 0.999])
def test_large_plans_are_optimal_and_ignore_the_warm_start(slip, discount):
    mdp = grid_mdp(np.ones((41, 41), bool), discount, slip=slip, terminal=[7])
    reward = (np.arange(mdp.n_states) == 840).astype(float)  # in the centre, so that every diagonal ties
    plan = mdp.solve(reward)
    exact = spsolve(sparse.eye_array(mdp.n_states, format="csr") - mdp.discounted[mdp.pairs(plan.policy)], reward)
    backed_up = reward + (mdp.discounted @ exact).reshape(mdp.shape).max(axis=1)
    np.testing.assert_allclose([plan.values, backed_up], [exact, exact], rtol=0, atol=1e-8 * exact.max())
    warm = np.random.default_rng(0).integers(5, size=mdp.n_states)
    np.testing.assert_array_equal(mdp.solve(reward, warm=warm).policy, plan.policy)


@pytest.mark.parametrize("states", [12, 200])
@pytest.mark.parametrize("discount", [0.9, 0.99999])
@pytest.mark.parametrize("level", [0.0, 0.1, -1e6])
def test_where_all_actions_tie_the_first_is_taken(states, discount, level):
    rng = np.random.default_rng(1)
    mdp = random_mdp(states, rng, successors=3, discount=discount)
    assert not mdp.solve(np.full(states, level), warm=rng.integers(4, size=states)).policy.any()


def test_a_small_lead_is_no_tie():
    mdp = tg.MDP(np.ones((1, 2, 1)), 0.9)
    assert mdp.solve([[1, 1 + 1e-8]]).policy[0] == 1
    assert mdp.solve([[0.3, 0.1 + 0.2]]).policy[0] == 0
    assert tg.MDP(np.ones((1, 2, 1)), 0.99999).solve([[1, 1.01]]).policy[0] == 1


@pytest.mark.parametrize("states", [6, 90])
@pytest.mark.parametrize("discount", [0.9, 0.9999, 0.99999])
def test_no_lead_is_lost_to_a_constant_or_to_a_state_out_of_reach(states, discount):
    rng = np.random.default_rng(states)
    world = random_world(rng, states + 1, discount=discount, successors=3, plain=True)
    world.transitions[:-1, :, 0] += world.transitions[:-1, :, -1]
    world.transitions[:-1, :, -1] = 0
    world.transitions[:, 2] = world.transitions[:, 1]
    reward = rng.normal(size=(states + 1, 3))
    reward[:, 2] = reward[:, 1] + rng.choice([-1e-3, 0, 1e-3], states + 1)
    mdp = world.mdp()
    plain = mdp.solve(reward)
    assert ((plain.policy == 2) == ((reward[:, 2] > reward[:, 1]) & (plain.policy > 0))).all()
    np.testing.assert_array_equal(mdp.solve(reward + 1e6).policy, plain.policy)
    reward[-1] += 1e15
    for plan in (mdp.solve(reward), mdp.solve(reward, warm=np.full(states + 1, 2))):
        np.testing.assert_array_equal(plan.policy[:-1], plain.policy[:-1])
        np.testing.assert_allclose(plan.q[:-1], plain.q[:-1], rtol=1e-8)


@pytest.mark.parametrize("discount", [0.5, 0.99, 0.99999])
@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
def test_the_least_lead_is_respected(discount, size):
    mdp = tg.MDP(np.ones((1, 2, 1)), discount)
    assert mdp.solve([[size - mdp.least_lead(size), size]]).policy[0] == 1


def test_a_gain_too_small_to_see_in_one_step_adds_up():
    """Staying is better by 0.01 in all, and so by 1e-7 a step, where the values are 1e11."""
    mdp = tg.MDP(np.eye(2)[[[1, 0], [1, 1]]], 0.99999)
    assert mdp.solve(1e6 + np.array([[-0.01, 0], [0, 0]]), warm=[0, 0]).policy[0] == 1
    mdp = tg.MDP(np.eye(3)[[[2, 1, 1], [1, 1, 1], [1, 0, 2]]], 0.99999)
    assert mdp.solve(2**20 + np.array([[1, 1, -1], [-1, 1, 1], [0, 0, 1]]) / 8).policy.tolist() == [0, 1, 2]


def test_routes_that_tie_but_for_rounding_tie():
    mdp = tg.MDP(np.eye(5)[[[4, 1], [2, 2], [3, 3], [4, 4], [4, 4]]], 1.0, terminal=[4])
    assert mdp.solve([0, -0.3, 0.2, 0.1, 0]).policy[0] == 0


def test_a_far_goal_is_found_however_small_its_value():
    mdp = grid_mdp(np.ones((1, 60), bool), 0.5, slip=0.1)
    assert (mdp.solve({59: 1}).policy[:-1] == mdp.actions.index("right")).all()


@pytest.mark.parametrize("filler", [-np.inf, np.nan])
def test_the_reward_of_an_unavailable_pair_is_ignored(filler):
    world = random_world(np.random.default_rng(0), 6)
    mdp, reward = world.mdp(), np.where(world.available, np.arange(18).reshape(6, 3), filler)
    values = world.best(np.where(world.available, reward, 0))[0]
    for given in (reward, reward.tolist()):
        np.testing.assert_allclose(mdp.solve(given).values, values)
    np.testing.assert_allclose(mdp.evaluate(mdp.solve(reward).policy, reward), values)
    with pytest.raises(ValueError, match=f"reward is {filler} at state '0'"):
        mdp.solve(np.full(mdp.shape, filler))


@pytest.mark.parametrize("states", [90, 2000])
def test_a_chain_that_mixes_slowly_is_solved_exactly(states):
    wear = np.arange(states)
    keep = sum(
        sparse.csr_array((np.full(states, chance), (wear, np.minimum(wear + rise, states - 1))))
        for rise, chance in enumerate((0.4, 0.5, 0.1))
    )
    mdp = tg.MDP([keep, keep[np.zeros(states, int)]], 0.9999)
    reward = np.column_stack([-30 * wear / states**2, np.full(states, -10.0)])
    plan = mdp.solve(reward)
    system = sparse.eye_array(states, format="csr") - mdp.discounted[mdp.pairs(plan.policy)]
    exact = spsolve(system, reward[wear, plan.policy])
    backed_up = (reward + (mdp.discounted @ exact).reshape(mdp.shape)).max(axis=1)
    np.testing.assert_allclose([plan.values, backed_up], [exact, exact], rtol=1e-9)
    visits = spsolve(sparse.csr_array(system.T), mdp.start)
    np.testing.assert_allclose(mdp.occupancy(plan.policy).sum(axis=1), visits, atol=1e-6)


def test_an_mdp_in_layers_equals_backward_induction():
    rng = np.random.default_rng(0)
    step, reward = random_mdp(20, rng, successors=3), rng.normal(size=(6, 20, 4))
    mdp = tg.MDP(sparse.kron(sparse.eye_array(6, k=1), step.matrix), 1.0, terminal=range(100, 120))
    values = [np.zeros(20)]
    for table in reward[::-1]:
        values.insert(0, (table + step.dense() @ values[0]).max(axis=1))
    plan = mdp.solve(reward.reshape(120, 4))
    np.testing.assert_allclose(plan.values, np.concatenate(values[:-1]))
    assert (mdp.occupancy(plan.policy).sum(), mdp.effective_horizon) == pytest.approx((6, 6))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@pytest.mark.parametrize("states", [12, 300])
def test_a_signal_ends_a_batch_from_within(states):
    mdp = random_mdp(states, np.random.default_rng(0), successors=4)
    size = 1_000_000 // states
    rewards, policies = np.ones(size * states), np.full(size * states, -1)
    arrays = np.zeros(size * states), np.empty((size * states, 4)), np.empty(size, bool), states > 40 or None
    planning.plan(mdp.rows, mdp.barrier, 0.95, rewards[:states], policies[:states], *arrays)  # compiles
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
        planning.plan(mdp.rows, mdp.barrier, 0.95, rewards, policies, *arrays)
    signal.signal(signal.SIGVTALRM, before)
    assert policies[-1] == -1


def test_a_batch_equals_its_members():
    rng = np.random.default_rng(2)
    for states in (6, 60):
        mdp = random_world(rng, states, successors=2).mdp()
        rewards = rng.normal(size=(5, *mdp.shape))
        plans = mdp.solve_batch(rewards)
        np.testing.assert_array_equal(plans.policy, [mdp.solve(reward).policy for reward in rewards])
        np.testing.assert_allclose(plans.q, [mdp.solve(reward).q for reward in rewards])


def test_solve_within_equals_enumeration_of_the_allowed_policies():
    rng = np.random.default_rng(3)
    world, reward = random_world(rng), rng.normal(size=(4, 3))
    allowed = world.available
    world.available = np.ones((4, 3), bool)
    plan = world.mdp().solve_within(reward, allowed)
    world.available = allowed
    np.testing.assert_allclose(plan.values, world.best(reward)[0])


@pytest.mark.parametrize("states", [5, 120])
@pytest.mark.parametrize("successors", [1, 3, None])
@pytest.mark.parametrize("discount", [0.9, 0.999])
def test_values_and_occupancy_equal_a_linear_solve(states, successors, discount):
    rng = np.random.default_rng(states)
    world = random_world(rng, states, discount=discount, successors=successors)
    mdp, reward, mixed = world.mdp(), rng.normal(size=(states, 3)), world.random_policy(rng)
    worth = mdp.worth(mixed.argmax(axis=1)[None], reward, world.start)
    assert worth == pytest.approx([world.start @ world.values(mixed.argmax(axis=1), reward)])
    for policy in (mixed, mixed.argmax(axis=1)):
        np.testing.assert_allclose(mdp.evaluate(policy, reward), world.values(policy, reward), atol=1e-9)
        np.testing.assert_allclose(mdp.occupancy(policy), world.occupancy(policy), atol=1e-9)


def test_a_terminal_state_pays_once():
    assert shop().evaluate(["go", "go", "wait"], {"door": 1, "paid": 8}).tolist() == [3, 4, 8]


def test_reached_follows_the_policy():
    assert shop().reached(np.array([1, 0, 0])).tolist() == [True, True, False]
    assert shop().reached(np.array([-1, 1, 0])).tolist() == [True, False, False]


def test_simulated_visits_match_the_occupancy():
    rng = np.random.default_rng(4)
    world = random_world(rng, 6, discount=0.6, successors=3)
    world.terminal[2], world.transitions[2] = True, 0
    policy, visits = world.random_policy(rng), np.zeros((6, 3))
    for steps in world.mdp().simulate(policy, episodes=5000, horizon=15, rng=rng):
        np.add.at(visits, tuple(steps.T), 0.6 ** np.arange(len(steps)) / 5000)
        assert not world.terminal[steps[:-1, 0]].any()
    np.testing.assert_allclose(visits, world.occupancy(policy), atol=0.02)


@pytest.mark.parametrize(
    ("name", "options"),
    [("FrozenLake", {}), ("FrozenLake", {"map_name": "8x8"}), ("CliffWalking", {}), ("Taxi", {})],
)
def test_from_gymnasium_equals_value_iteration_on_its_table(name, options):
    env = gym.make(next(spec for spec in gym.registry.values() if spec.name == name), **options)
    table, values = env.unwrapped.P, np.zeros(env.observation_space.n)
    rows = np.array([(s, a, *outcome) for s in table for a in table[s] for outcome in table[s][a]])
    state, action, after = rows[:, [0, 1, 3]].astype(int).T
    for _ in range(600):
        q = np.zeros((len(values), env.action_space.n))
        np.add.at(q, (state, action), rows[:, 2] * (rows[:, 4] + 0.95 * (1 - rows[:, 5]) * values[after]))
        values = q.max(axis=1)
    mdp, reward = tg.from_gymnasium(env, discount=0.95)
    plan = mdp.solve(reward)
    played = mdp.reached(plan.policy) & ~mdp.terminal
    assert reward.shape == mdp.shape == q.shape
    np.testing.assert_allclose(plan.values[played], values[played], atol=1e-9)
    np.testing.assert_allclose(mdp.start, env.unwrapped.initial_state_distrib)


def test_from_gymnasium_adds_an_end_where_a_live_state_also_ends_play():
    env = gym.Env()
    env.observation_space, env.action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(1)
    env.P = {0: {0: [(0.5, 0, 1.0, False), (0.5, 0, 3.0, True)]}}
    mdp, reward = tg.from_gymnasium(env, 0.8)
    assert mdp.states == ("0", "end")
    assert mdp.solve(reward).values == pytest.approx([2 / (1 - 0.4), 0])


def test_from_gymnasium_needs_a_table():
    with pytest.raises(ValueError, match="CartPoleEnv has no transition table"):
        tg.from_gymnasium(gym.make("CartPole-v1"), 0.9)

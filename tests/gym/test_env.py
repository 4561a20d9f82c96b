import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence

import teaching_gym as tg
from small_mdps import random_world, shop_problem
from teaching_gym.domains import DOMAINS
from teaching_gym.seeding import Stream, generator

ADVICE = "symmetric and normalized"  # Gymnasium's advice for any Box that reaches past 1; see docs/env.md
VARIANTS = [
    {"learner": "softmax"},
    {"learner": "q-learning", "problem": "child-walk-value"},
    {"learner": "softmax", "observe": "trajectories"},
    {"problem": "grid:budget=1,incentives=state-action", "draw": "any"},
]


def make(problem="child-walk", **keywords):
    return gym.make("PolicyTeach-v0", problem=problem, **keywords)


def play(env, actions):
    return [env.step(action) for action in actions], env.reset()


def drawn(env, seed=None, **options):
    env.reset(seed=seed, options=options)
    return env.unwrapped.hidden_weights


@pytest.mark.parametrize("keywords", [{"problem": name} for name in DOMAINS] + VARIANTS, ids=str)
def test_every_built_in_problem_keeps_gymnasiums_rules(keywords):
    env = make(**keywords)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_env(env.unwrapped)
    assert [ADVICE in str(warning.message) for warning in caught] == [True] * (env.unwrapped.problem.budget > 1)

    twin = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert data_equivalence(env.reset(seed=7), twin.reset(seed=7), exact=True)
    actions = [env.action_space.sample() for _ in range(3)]
    assert all(action in env.action_space for action in actions)
    assert data_equivalence(env.step(actions[0]), twin.step(actions[0]), exact=True)
    thawed = pickle.loads(pickle.dumps(env))
    played = play(env, actions)
    assert data_equivalence(played, play(twin, actions), exact=True)
    assert data_equivalence(played, play(thawed, actions), exact=True)
    assert all(step[4].keys() == played[1][1].keys() for step in played[0])


@pytest.mark.parametrize("seed", range(5))
def test_the_observation_is_the_best_policy_under_weights_plus_incentive(seed):
    rng = np.random.default_rng(seed)
    world, goal = random_world(rng, successors=2), rng.normal(size=(4, 3))
    env = make(tg.Problem(world.mdp(), goal=tg.PrincipalValue(goal), budget=5, prior=tg.NormalPrior()), draw="any")
    weights = drawn(env, seed)
    env.action_space.seed(seed)
    for _ in range(5):
        action = env.action_space.sample()
        policy, reward, terminated, _, info = env.step(action)
        values, q = world.best((weights + action)[:, None])
        np.testing.assert_array_equal(policy, (q > values[:, None] - 1e-11).argmax(axis=1))
        np.testing.assert_array_equal(info["incentive"], action)
        assert reward == pytest.approx(world.start @ (world.values(policy, goal) - world.best(goal)[0]))
        assert terminated is info["is_success"] is (reward == 0)


def test_a_target_costs_one_a_round_until_it_is_met():
    env = make("thesis-expert", max_episode_steps=3)
    env.reset()
    assert env.step(np.zeros(16))[1:4] == (-1.0, False, False)
    assert env.step({"road 3": 1.89, "road 7": 0.81})[1:4] == (-1.0, True, False)
    assert env.step(np.zeros(16))[1:4] == (-1.0, False, True)
    endless = make("thesis-expert", terminate_on_success=False)
    endless.reset()
    _, _, terminated, _, info = endless.step({3: 1.89, 7: 0.81})
    assert info["is_success"] and not terminated


def test_other_finite_actions_are_clipped_and_scaled():
    env = make(shop_problem(), draw="any")
    env.reset(seed=0)
    action = np.array([6, -1, 2], np.float32)
    assert action not in env.action_space
    assert env.step(action)[4]["incentive"] == pytest.approx([3, 0, 1])
    assert action.tolist() == [6, -1, 2]


@pytest.mark.parametrize("action", [[0, np.nan, 0], [np.inf, 0, 0], [0, 0], [[0, 0, 0]], 1.0, None, [0, [0, 0]]])
def test_a_bad_action_raises_and_leaves_the_episode_as_it_was(action):
    env, twin = (make(shop_problem(), learner="q-learning", observe="trajectories", max_episode_steps=2) for _ in "ab")
    env.reset(seed=0), twin.reset(seed=0)
    assert action not in env.action_space
    with pytest.raises(ValueError, match="action"):
        env.step(action)
    assert data_equivalence(env.step([0, 1, 0]), twin.step([0, 1, 0]), exact=True)


def test_changing_what_is_returned_changes_nothing():
    env, twin = make(), make()
    observation, info = env.reset(seed=0)
    twin.reset(seed=0)
    observation[:], info["incentive"][:], env.unwrapped.hidden_weights[:] = 99, 99, 99
    assert data_equivalence(env.step(np.zeros(16)), twin.step(np.zeros(16)), exact=True)


def test_step_needs_a_reset():
    with pytest.raises(gym.error.ResetNeeded):
        make().unwrapped.step(np.zeros(16))


def test_the_usual_wrappers_work():
    problem = shop_problem(incentives=tg.Incentives(forbidden=["door"]))
    env = gym.wrappers.RescaleAction(make(problem, max_episode_steps=2), -np.ones(3), np.ones(3))
    env = gym.wrappers.FlattenObservation(gym.wrappers.FrameStackObservation(gym.wrappers.ClipAction(env), 2))
    env = gym.wrappers.Autoreset(gym.wrappers.NormalizeReward(gym.wrappers.RecordEpisodeStatistics(env)))
    env.reset(seed=0)
    env.step(-np.ones(3))
    observation, _, terminated, _, info = env.step(np.array([1.0, -1.0, 5.0]))
    assert observation in env.observation_space
    assert info["incentive"] == pytest.approx([0, 0, 4])
    assert terminated and info["episode"]["r"] == -2


@pytest.mark.parametrize("name", ["child-walk", "child-walk-value"])
def test_draws_are_what_their_name_says(name):
    for draw in ("teachable", "unteachable"):
        env = make(name, draw=draw)
        problem = env.unwrapped.problem
        for seed in range(6):
            _, info = env.reset(seed=seed)
            solution = tg.solve(problem, env.unwrapped.hidden_weights)
            helps = solution.value > info["value"] + 1e-9 if "value" in info else solution.status == "optimal"
            assert helps == (draw == "teachable") and not info["is_success"]


def test_min_cost_keeps_the_dear_learners():
    env = make(min_cost=0.8)
    assert all(2.4 < tg.solve(env.unwrapped.problem, drawn(env, seed)).cost <= 3 for seed in range(5))


def test_a_draw_that_finds_nobody_says_what_to_change():
    with pytest.raises(ValueError, match=r"1000 met the goal unpaid.*harder goal.*draw='any'"):
        make(shop_problem(goal=tg.TargetPolicy({}))).reset(seed=0)
    with pytest.raises(ValueError, match="raise the budget"):
        make(shop_problem(budget=0)).reset(seed=0)


def test_levels_are_numbered_learners_that_no_seed_changes():
    env = make(num_levels=3, start_level=10)
    met = {tuple(drawn(env, seed)) for seed in range(30)}
    assert met == {tuple(drawn(make(), level, level=level)) for level in (10, 11, 12)}
    assert len(met) == 3


def test_seeds_and_levels_draw_what_they_always_have():
    """Published results and trained teachers name their learners by these numbers."""
    assert drawn(make(), 0)[:2] == pytest.approx([-2.49909844, -2.94443434])
    assert drawn(make(), level=0)[:2] == pytest.approx([-2.40330876, -2.88217998])


def test_weights_may_be_fixed_for_all_episodes_or_for_one():
    env = make(shop_problem(), weights={"till": 5})
    assert [drawn(env).tolist(), drawn(env, weights=[1, 2, 3]).tolist()] == [[0, 5, 0], [1, 2, 3]]
    assert drawn(env).tolist() == [0, 5, 0]


def test_nothing_that_a_principal_sees_holds_the_weights():
    env = make("child-walk-value", draw="any")
    seen = [env.reset(seed=3), env.step(np.zeros(16)), env.unwrapped.problem, env.action_space, env.spec]
    weights, prior = env.unwrapped.hidden_weights, env.unwrapped.problem.prior
    assert all(weight.tobytes() in pickle.dumps(env) for weight in weights)
    assert not any(weight.tobytes() in pickle.dumps(seen) for weight in weights)
    spawned = np.random.default_rng(3).spawn(4)
    for rng in (np.random.default_rng(3), env.np_random, generator(3, Stream.PRINCIPAL), *spawned):
        assert not np.isin(weights, prior.sample(rng, 100)).any()


def test_slow_draws_are_given_up_early(monkeypatch):
    monkeypatch.setattr("teaching_gym.envs.drawing._PATIENCE", 0.0)
    monkeypatch.setattr("teaching_gym.envs.drawing.can_teach", lambda *_, **__: None)
    with pytest.raises(ValueError, match=r"in 1 draws .* could not settle most of them"):
        gym.make("PolicyTeach-v0").reset(seed=0)


def test_a_search_that_runs_out_of_time_passes_over_no_learner(monkeypatch):
    monkeypatch.setattr("teaching_gym.envs.drawing._ONE_SEARCH", 0.0)
    with pytest.raises(ValueError, match="too few to tell whether one learner can be taught"):
        gym.make("PolicyTeach-v0").reset(seed=0)


def test_a_learner_takes_options_after_its_name():
    assert gym.make("PolicyTeach-v0", learner="softmax:eta=2").unwrapped.problem.learner == tg.Softmax(2)
    with pytest.raises(ValueError, match="did you mean 'eta'"):
        gym.make("PolicyTeach-v0", learner="softmax:etta=2")

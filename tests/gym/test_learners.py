from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

import teaching_gym as tg
from small_mdps import random_world, shop, shop_problem
from teaching_gym.observations import frequencies, read_observation

KEYS = np.array([5], np.uint64)
PRIZE = {"paid": 4}


def make(problem=None, **keywords):
    return gym.make("PolicyTeach-v0", problem=problem or shop_problem(), weights=[0.2, 0.1, 0], **keywords)


@dataclass(frozen=True)
class Sceptic:
    """Plans for the mean of all the rewards that it has been shown."""

    def respond(self, mdp, rewards, memory, keys):
        totals = rewards if memory is None else memory + rewards
        return tg.Response(mdp.solve_batch(totals).policy, memory=totals)


@dataclass(frozen=True)
class Says:
    answer: object

    def respond(self, mdp, rewards, memory, keys):
        return self.answer


@pytest.mark.parametrize("eta", [0.5, 4, 1e300])
def test_softmax_follows_the_optimal_q_values(eta):
    rng = np.random.default_rng(0)
    world, reward = random_world(rng), rng.normal(size=(4, 3))
    q = world.best(reward)[1]
    response = tg.Softmax(eta).respond(world.mdp(), reward[None], None, KEYS)
    np.testing.assert_allclose(response.probabilities[0], softmax(eta * q, axis=1), atol=1e-12)
    np.testing.assert_array_equal(response.policy[0], q.argmax(axis=1))


def test_a_softmax_learner_shows_probabilities_and_meets_a_target_by_its_mode():
    env = make(learner=tg.Softmax(eta=0.1))
    assert not env.reset(seed=0)[1]["is_success"]
    observation, _, terminated, _, _ = env.step(PRIZE)
    assert terminated
    assert 0.5 < observation[0, 1] < 0.55


def test_a_value_goal_scores_the_noise_too():
    problem = shop_problem(goal=tg.PrincipalValue(PRIZE))
    env = make(problem, learner="softmax")
    env.reset(seed=0)
    observation, reward, terminated, _, info = env.step(PRIZE)
    door, till = observation[:2, 1]
    assert info["value"] == pytest.approx(4 * door / (1 + door) * till / (1 + till))
    assert reward == pytest.approx(info["value"] - 1)
    assert not terminated


@pytest.mark.parametrize("successors", [1, 3])
def test_q_learning_converges_to_the_optimal_q_values(successors):
    rng = np.random.default_rng(3)
    world, reward = random_world(rng, 5, discount=0.7, successors=successors), rng.normal(size=(5, 3))
    world.terminal[4], world.transitions[4] = True, 0
    response = tg.QLearning(steps=300_000, rate=0.005).respond(world.mdp(), reward[None], None, KEYS)
    np.testing.assert_allclose(response.memory[0], world.best(reward)[1], atol=0.1)
    np.testing.assert_allclose(response.probabilities.sum(axis=2), 1)
    assert not response.probabilities[0, ~world.available].any()


def test_a_q_learner_keeps_learning_across_rounds_and_forgets_at_reset():
    env = make(learner=tg.QLearning(steps=10), max_episode_steps=500)

    def rounds():
        env.reset(seed=1)
        return next(number for number in range(1, 500) if env.step(PRIZE)[2])

    assert 3 < rounds() == rounds()


def test_a_users_object_gets_its_memory_back():
    env = make(learner=Sceptic())
    for _ in range(2):
        env.reset(seed=0)
        # Going pays once the mean prize passes 0.6: it is 0.425, 0.567, 0.638.
        assert [env.step({"paid": 0.85})[2] for _ in range(3)] == [False, False, True]


def test_a_function_is_a_learner():
    env = make(shop_problem(incentives="state-action"), learner=lambda mdp, reward: reward.argmax(axis=1))
    assert env.reset(seed=0)[0].tolist() == [0, 0, 0]
    assert env.step({("door", "go"): 0.01, ("till", "go"): 0.01})[2]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (np.zeros((1, 3), int), "must return a tg.Response"),
        (tg.Response(np.zeros(3, int)), r"policy must have shape \(1, 3\)"),
        (tg.Response(np.array([[0, 2, 0]])), "in state 'till': action 2 is out of range"),
        (tg.Response([[0, 0, 0]], np.ones((1, 3, 2))), "the row of state 'door' is not a distribution"),
        (tg.Response([[0, 0, 0]], memory={}), "memory must be an array"),
    ],
)
def test_a_wrong_response_is_refused(answer, message):
    with pytest.raises(ValueError, match=message):
        make(learner=Says(answer)).reset()


def test_the_problem_tells_the_principal_of_the_simulated_learner():
    assert make().unwrapped.problem.learner is None
    assert make(observe="trajectories").unwrapped.problem.learner == tg.Optimal()
    assert make(learner=tg.Softmax(2)).unwrapped.problem.learner == tg.Softmax(2)
    assert make(shop_problem(learner="softmax"), learner="q-learning").unwrapped.problem.learner == tg.Softmax()


def test_trajectories_are_counted_and_follow_the_behaviour():
    exact = make(learner="softmax")
    watched = make(learner="softmax", observe="trajectories", episodes=2000, horizon=6)
    probabilities, (counts, info) = exact.reset(seed=0)[0], watched.reset(seed=0)
    tally = np.zeros((3, 2))
    for steps in info["trajectories"]:
        np.add.at(tally, tuple(steps.T), 1)
        assert steps[0, 0] == 0 and (len(steps) == 6 or steps[-1, 0] == 2)
        np.testing.assert_array_equal(steps[1:, 0], steps[:-1].sum(axis=1))
    assert len(info["trajectories"]) == 2000
    np.testing.assert_array_equal(counts, tally)
    np.testing.assert_allclose(frequencies(shop(), tg.VisitCounts(counts)), probabilities, atol=0.04)
    assert (watched.step(np.zeros(3))[0] != counts).any()


def test_trajectories_may_start_anywhere_but_at_the_end():
    _, info = make(observe="trajectories", starts="anywhere").reset(seed=0)
    assert {steps[0, 0] for steps in info["trajectories"]} == {0, 1}


def test_observations_are_checked():
    assert read_observation(shop(), ["go", -1, 0]).tolist() == [1, -1, 0]
    assert frequencies(shop(), np.array([1, -1, 0])).tolist() == [[0, 1], [0, 0], [1, 0]]
    for observation, message in [
        (np.ones((3, 2)), "wrap an"),
        (tg.VisitCounts(-np.ones((3, 2))), "state 'door', action 'wait' has a count of -1"),
        (tg.ActionProbabilities(np.ones((3, 2))), "the row of state 'door'"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_observation(shop(), observation)

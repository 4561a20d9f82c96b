"""Small problems for the tests of wrappers and trained teachers."""

import numpy as np

import teaching_gym as tg


def odd_levers(goal=None, **changes):
    """A random MDP whose levers have caps, prices, a punishment, a free one and a forbidden one."""
    rng = np.random.default_rng(3)
    mdp = tg.MDP(rng.dirichlet(np.full(5, 0.3), (5, 3)), 0.8)
    levers = tg.Incentives(
        low=[0, -1, -np.inf, 0, 0], high=[np.inf, 0.5, 0, 0.3, 1], costs=[1, 2, 0.5, 0, 1], forbidden=[4]
    )
    goal = goal or tg.PrincipalValue(rng.normal(size=5))
    return tg.Problem(mdp, goal=goal, budget=1.5, prior=tg.UniformPrior(-1, 1), incentives=levers, **changes)


def play(env, act, **reset):
    """Return the (observation, reward, terminated, truncated, info) of each step of an episode, its reset first."""
    observation, info = env.reset(**reset)
    steps = [(observation, 0.0, False, False, info)]
    while not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(act(steps[-1][0])))
    return steps

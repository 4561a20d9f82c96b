"""Times the planner and both envs beside QuantEcon's DiscreteDP, at its best method among those that are as accurate.

Times are CPU times. With `--first-run` it also times the first `teach` after an install, which compiles.
"""

import argparse
import functools
import itertools
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

import teaching_gym as tg
from teaching_gym.checks import Floats
from teaching_gym.domains import grid_mdp, random_mdp

ACCURACY = 1e-9  # the largest error in any value
ENVS, LEVELS = 1024, 4096

FIRST_STEP = """
import gymnasium as gym, numpy as np, teaching_gym as tg
env = gym.make("PolicyTeach-v0")
env.reset(seed=0)
env.step(env.action_space.sample())
"""
LARGE_STEPS = """
import gymnasium as gym, numpy as np, teaching_gym as tg
from teaching_gym.domains import grid_mdp
mdp = grid_mdp(np.ones((100, 100), bool), 0.95, slip=0.3)
problem = tg.Problem(mdp, goal=tg.TargetPolicy({0: "down"}), budget=100, prior=tg.UniformPrior(-1, 1))
env = gym.make("PolicyTeach-v0", problem=problem, draw="any")
env.reset(seed=0)
for _ in range(20):
    env.step(env.action_space.sample())
"""
FIRST_TEACH = "import teaching_agents as ta; ta.teach('child-walk', 'bayesian', seed=0)"
# A child's `ru_maxrss` starts at its parent's size, so Linux's own high-water mark is read.
REPORT = """
import pathlib, time
print(time.process_time(), pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def seconds(call: Callable[[], object]) -> float:
    """Return the best time of one call, over several repeats."""
    repeat = functools.partial(timeit.repeat, call, timer=time.process_time)
    once = min(repeat(number=1, repeat=2))
    number = max(1, int(0.02 / once))
    return min(repeat(number=number, repeat=5 if once < 0.1 else 1)) / number


def quantecon_seconds(mdp: tg.MDP, reward: Floats) -> float:
    """Return the time of QuantEcon's fastest solve that is accurate, over methods and storage. Set-up is not timed."""
    # QuantEcon has no terminal states, so they lead to one more state, which pays nothing.
    ends = (np.asarray(mdp.matrix.sum(axis=1)) == 0).any()
    matrix, table = sparse.csr_matrix(mdp.matrix), mdp.reward_table(reward)
    if ends:
        matrix = sparse.vstack([matrix, sparse.csr_matrix((mdp.n_actions, mdp.n_states))])
        matrix = sparse.csr_matrix(sparse.hstack([matrix, np.asarray(matrix.sum(axis=1)) == 0]))
        table = np.vstack([table, np.zeros(mdp.n_actions)])
    states, actions = table.shape
    models = [DiscreteDP(table.ravel(), matrix, mdp.discount, *np.divmod(np.arange(table.size), actions))]
    if states < 300:
        models.append(DiscreteDP(table, matrix.toarray().reshape(states, actions, states), mdp.discount))
    exact, times = mdp.solve(reward).values, []
    for model in models:
        for method in ("policy_iteration", "modified_policy_iteration", "value_iteration"):
            solve = functools.partial(model.solve, method, epsilon=ACCURACY, max_iter=2000)
            if np.abs(solve().v[: mdp.n_states] - exact).max() <= ACCURACY:
                times.append(seconds(solve))
    return min(times)


def row(what: str, ours: float, theirs: float) -> None:
    print(f"| {what} | {ours * 1e6:,.1f} µs | {theirs * 1e6:,.0f} µs | {theirs / ours:.1f} |", flush=True)


def time_planner(rng: np.random.Generator) -> None:
    mdps = {
        f"{side**2:,}-state grid, slip {slip:g}": grid_mdp(np.ones((side, side), bool), 0.95, slip=slip)
        for side, slip in itertools.product((4, 16, 100), (0.0, 0.3))
    }
    for states, successors in ((16, 4), (16, 16), (256, 4), (256, 64), (256, 256)):
        mdps[f"{states} random states, {successors} successors"] = random_mdp(states, rng, successors=successors)
    for name, mdp in mdps.items():
        rewards = rng.uniform(-1, 1, (3, mdp.n_states))
        ours = np.mean([seconds(functools.partial(mdp.solve, reward)) for reward in rewards])
        row(f"`mdp.solve`, {name}", float(ours), float(np.mean([quantecon_seconds(mdp, reward) for reward in rewards])))


def peer_of(env: Any) -> float:
    """Return QuantEcon's mean time on rewards that the env's learners meet."""
    problem, times = env.unwrapped.problem, []
    for seed in range(5):
        env.reset(seed=seed)
        reward = problem.rewards.table(env.unwrapped.hidden_weights, env.action_space.sample())
        times.append(quantecon_seconds(problem.mdp, reward))
    return float(np.mean(times))


def stepper(env: Any, offers: int) -> Callable[[], object]:
    """Return a call that steps `env` with the next of so many random offers, drawn beforehand."""
    env.action_space.seed(0)
    actions = itertools.cycle([env.action_space.sample() for _ in range(offers)])
    return lambda: env.step(next(actions))


def time_envs() -> str:
    for name in ("maze", "child-walk-value", "child-walk"):
        env = gym.make("PolicyTeach-v0", problem=name, terminate_on_success=False, max_episode_steps=10**9)
        step, theirs = stepper(env, 100), peer_of(env)
        row(f"`env.step`, `{name}`", seconds(step), theirs)
    envs: Any = gym.make_vec("PolicyTeach-v0", ENVS, num_levels=LEVELS)
    drawing = timeit.timeit(lambda: envs.reset(seed=0), timer=time.process_time, number=1)
    for limit in (100, 1):
        envs.max_episode_steps = limit
        mean = timeit.timeit(stepper(envs, 20), timer=time.process_time, number=500) / 500
        row(f"a learner of {ENVS:,} on `child-walk`, `max_episode_steps={limit}`", mean / ENVS, theirs)
    return f"The vector env's first reset, which draws its {LEVELS:,} levels: {drawing:.1f} s"


def in_new_process(code: str, **variables: str) -> str:
    done = subprocess.run(
        [sys.executable, "-c", code + REPORT], env=os.environ | variables, stdout=subprocess.PIPE, check=True
    )
    taken, kilobytes = map(float, done.stdout.split())
    return f"{taken:.1f} s, {kilobytes / 1000:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-run", action="store_true")
    first_run = parser.parse_args().first_run
    print("| what | ours | QuantEcon's solve | ratio |\n| --- | --- | --- | --- |")
    time_planner(np.random.default_rng(0))
    print(f"\n{time_envs()}")
    print(f"Import, make, reset and a first step: {in_new_process(FIRST_STEP)}")
    print(f"The same and 20 steps, on 10,000 slippery states: {in_new_process(LARGE_STEPS)}")
    if first_run:
        with tempfile.TemporaryDirectory() as cache:
            print(f"A first `teach`, with nothing compiled: {in_new_process(FIRST_TEACH, NUMBA_CACHE_DIR=cache)}")


if __name__ == "__main__":
    main()

"""Times `tg.solve` for value goals: beside Program 3.39 on HiGHS, on larger problems, and on hard families.

Usage: python scripts/bench_solver.py [peer] [proved] [hard]. Times are CPU seconds.
"""

import gc
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pulp

import teaching_gym as tg
from teaching_gym import reference
from teaching_gym.checks import Floats
from teaching_gym.domains import grid_mdp

Case = tuple[tg.Problem, Floats]


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    gc.collect()  # neither side pays for the other's garbage
    started = time.process_time()
    return function(), time.process_time() - started


def generated(name: str, seed: int, tightness: float) -> Case:
    """A budget of `tightness` times what the principal's own best policy costs."""
    scenario = tg.load(f"{name},goal=value,seed={seed},tightness={tightness}")
    return scenario.problem, scenario.weights


def long_route(side: int, share: float) -> Case:
    """Every step costs, and only the far corner pays the principal. The budget is a `share` of a cheap route's cost."""
    size = side * side
    mdp = grid_mdp(np.ones((side, side), bool), 0.95, terminal=[size - 1])
    weights, goal = np.append(0.0, np.random.default_rng(0).uniform(-1, -0.5, size - 1)), 100.0 * mdp.terminal
    policy = mdp.solve(weights + 1e4 * goal).policy
    route = tg.Problem(mdp, goal=tg.TargetPolicy(np.where(mdp.reached(policy), policy, -1)), budget=0, margin=0.007)
    cost = tg.solve(route, weights).least_budget
    return route.replace(goal=tg.PrincipalValue(goal), budget=share * cost), weights


def peer() -> None:
    """A program that is stopped counts at its time limit, which understates the ratio."""
    thesis = tg.load("thesis-value")
    families = {
        "thesis grid": (20, [(thesis.problem.replace(budget=b), thesis.weights) for b in (1, 2, 2.6, 2.7, 3, 3.5)]),
        "16-state mazes": (5, [generated("maze:states=16", i, t) for i, t in enumerate([0.25, 0.5, 0.75] * 2)]),
        "16-state random": (5, [generated("random-mdp:states=16", i, t) for i, t in enumerate([0.25, 0.5, 0.75] * 2)]),
    }
    print("family: geometric means of tg.solve and Program 3.39, their ratio, programs stopped")
    for family, (limit, cases) in families.items():
        times, stopped = [], 0
        for problem, weights in cases:
            # Milliseconds are noisy, so ours is the median of five. Each copy of the problem starts with no cache.
            repeats = [timed(partial(tg.solve, problem.replace(), weights)) for _ in range(5)]
            solution, ours = repeats[0][0], np.median([seconds for _, seconds in repeats])
            assert isinstance(problem.goal, tg.problem.Value)
            terms = problem.mdp, weights, problem.goal.table[:, 0], problem.budget
            solver = pulp.HiGHS(msg=False, threads=1, timeLimit=limit)
            result, theirs = timed(
                partial(reference.program_3_39, *terms, epsilon=problem.margin, everywhere=True, solver=solver)
            )
            assert solution.status == "optimal" and (result.objective or -np.inf) <= solution.value + 1e-3
            times.append((ours, theirs))
            stopped += result.status == "stopped"
        ours, theirs = np.exp(np.log(times).mean(axis=0))
        print(f"{family}: {ours * 1e3:.1f} ms, {theirs:.2f} s, {theirs / ours:.0f}x, {stopped} of {len(cases)}")


def proved() -> None:
    print("family: proved within 10 s, median and longest time, widest gap left")
    for name in ("grid:states=400", "maze:states=36"):
        _report(name, [generated(name, seed, (0.25, 0.5, 0.75)[seed % 3]) for seed in range(100, 130)], 10)


def hard() -> None:
    print("family: proved within 5 s, median and longest time, widest gap left")
    for size in (16, 24, 32):
        name = f"random-mdp:states={size},successors={size}"
        _report(name, [generated(name, seed, 0.5) for seed in range(3)], 5)
    for side in (6, 20):
        for share in (1.001, 0.9):
            _report(f"long route, {side}x{side}, budget {share} of a route", [long_route(side, share)], 5)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def _report(family: str, cases: list[Case], limit: float) -> None:
    """The gap is a share of the distance from the unpaid value to the principal's own optimum."""
    times, gaps = [], []
    for problem, weights in cases:
        solution, seconds = timed(partial(tg.solve, problem, weights, time_limit=limit))
        times.append(seconds)
        if solution.status != "optimal":
            assert isinstance(problem.goal, tg.problem.Value)
            unpaid = tg.solve(problem, weights, time_limit=0).value
            gaps.append((solution.bound - solution.value) / (problem.goal.best - unpaid))
    print(
        f"{family}: {len(cases) - len(gaps)} of {len(cases)}, {np.median(times):.2f} s, {max(times):.2f} s, "
        f"{max(gaps, default=0):.2%}",
        flush=True,
    )


if __name__ == "__main__":
    tg.solve(*generated("maze:states=9", 0, 0.5))  # loads the compiled kernels
    for part in sys.argv[1:] or ["peer", "proved", "hard"]:
        {"peer": peer, "proved": proved, "hard": hard}[part]()

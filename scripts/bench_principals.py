"""Measures what the suites do not show of `bayesian`: CPU time and memory, lowering, and calibration.

python scripts/bench_principals.py [decisions] [features] [value] [lowering] [calibration]
"""

import resource
import sys
import time
from collections.abc import Iterator

import gymnasium as gym
import numpy as np
from threadpoolctl import threadpool_limits

import teaching_agents as ta
import teaching_gym as tg

KINDS = ("grid", "maze", "random-mdp:successors=4")


def scenarios(seeds: int, kinds: tuple[str, ...] = KINDS, **options: object) -> Iterator[tg.Scenario]:
    return (tg.load(kind, seed=seed, **options) for kind in kinds for seed in range(seeds))


def decision_times(scenario: tg.Scenario) -> list[float]:
    """Return the CPU time of each `tell` and `ask` of one episode."""
    problem, times = scenario.problem, []
    principal, offer = ta.make_principal("bayesian", problem, seed=0), problem.incentives.zero()
    while offer is not None:
        policy = problem.mdp.solve(problem.rewards.table(scenario.weights, offer)).policy
        started = time.process_time()
        principal.tell(offer, policy)
        offer = principal.ask()
        times.append(time.process_time() - started)
    return times[:-1]


def peak() -> str:
    return f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB"


def decisions() -> None:
    for states, seeds in ((16, 20), (100, 4), (500, 1)):
        times = 1e3 * np.concatenate([decision_times(each) for each in scenarios(seeds, states=states, tightness=1.1)])
        print(
            f"{states} states: median {np.median(times):.1f} ms, slowest {times.max():.1f} ms of {len(times)}; {peak()}"
        )


def features() -> None:
    for scenario in scenarios(2, KINDS[:2], states=10_000, features=20, tightness=1.1):
        started = time.process_time()
        outcome = ta.teach(scenario, seed=0)
        seconds = time.process_time() - started
        print(f"10,000 states: {outcome.status} in {outcome.rounds} rounds, {seconds:.1f} s; {peak()}")


def value() -> None:
    firsts = []
    for seed, scenario in enumerate(scenarios(5, states=100, goal="value")):
        env = gym.make("PolicyTeach-v0", problem=scenario)
        policy, info = env.reset(seed=seed)
        principal, unpaid = ta.make_principal("bayesian", scenario.problem, seed=seed), info["value"]
        while info["value"] <= unpaid + 1e-6 and len(principal.history) < 10:
            principal.tell(info["incentive"], policy)
            policy, _, _, _, info = env.step(principal.ask())
        firsts.append(len(principal.history) if info["value"] > unpaid + 1e-6 else None)
    print(f"100 states, value goal: the first round that beats no incentive: {firsts}")


def lowering() -> None:
    ratios, rounds = [], []
    for scenario in scenarios(20, tightness=2):
        outcome = ta.teach(scenario, lower=True, seed=0)
        ratios.append(outcome.cost / tg.solve(scenario.problem, scenario.weights).least_budget)
        rounds.append(outcome.rounds)
    print(f"lowering: cost/least mean {np.mean(ratios):.3f}, worst {max(ratios):.3f}; {np.mean(rounds):.1f} rounds")


def calibration() -> None:
    counts = {"learner": "softmax", "observe": "trajectories", "starts": "anywhere"}
    for label, keywords in (("policies", {}), ("softmax counts", counts)):
        stated = []
        for scenario in scenarios(3):
            env = gym.make("PolicyTeach-v0", problem=scenario, draw="any", **keywords)
            episodes = (ta.teach(env, seed=seed, max_rounds=6) for seed in range(25))
            stated += [(each.chance, each.success) for outcome in episodes for each in outcome.history]
        chance, worked = np.array(stated).T
        bins = np.digitize(chance, [0.05, 0.25, 0.5, 0.75])
        for part in (bins == number for number in np.unique(bins)):
            print(f"{label}: {part.sum()} offers, stated {chance[part].mean():.1%}, worked {worked[part].mean():.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (decisions, features, value, lowering, calibration)}
    with threadpool_limits(1):
        ta.teach("thesis-expert", lower=True, seed=0)  # loads the compiled code
        for name in sys.argv[1:] or parts:
            parts[name]()

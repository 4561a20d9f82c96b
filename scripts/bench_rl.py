"""Trains teachers under several seeds, and sets them beside the algorithmic principals on benchmark levels.

    python scripts/bench_rl.py                      # every row
    python scripts/bench_rl.py easy:ppo value:gradient --seeds 1

Each finished run is kept in the --results file and is not run again. All times are CPU seconds.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

import teaching_agents as ta
from teaching_agents.rl import SB3VecEnv
from teaching_agents.rl.algorithms import build_model
from teaching_gym.envs import FIRST_BENCHMARK_LEVEL
from teaching_gym.envs.drawing import Population
from teaching_gym.io.atomic import write_atomically

ROUNDS = 10
CASES: dict[str, tuple[dict[str, Any], int]] = {  # the env's keywords, and how many learners are taught
    "easy": ({"problem": "child-walk"}, 1000),
    "tight": ({"problem": "child-walk", "min_cost": 0.8}, 1000),
    "value": ({"problem": "child-walk-value"}, 500),
}
TEACHERS: dict[str, dict[str, Any]] = {
    "ppo": {"steps": 600_000},
    "ppo-long": {"steps": 1_000_000},
    "gradient": {"warm_start": "gradient", "warm_steps": 1_000_000, "steps": 100_000},
    "gradient-long": {"warm_start": "gradient", "warm_steps": 2_000_000, "steps": 100_000},
    "imitation": {"warm_start": "bayesian", "warm_steps": 6_000, "steps": 100_000},
    "sac": {"algorithm": "sac", "steps": 100_000},
    "recurrent-ppo": {"algorithm": "recurrent-ppo", "steps": 200_000},
}
BASELINES = ("random", "constant", "bayesian")
ROWS = {
    "easy": (*BASELINES, "unwrapped", "ppo", "ppo-long", "sac", "recurrent-ppo", "imitation", "gradient"),
    "tight": (*BASELINES, "ppo", "gradient"),
    "value": (*BASELINES, "oracle", "ppo", "gradient-long"),
}

spent: Counter[str] = Counter()


def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function`, which now adds its time to `spent`."""

    def run(*arguments: Any) -> Any:
        started = time.process_time()
        result = function(*arguments)
        spent[name] += time.process_time() - started  # type: ignore[assignment]
        return result

    return run


def share_levels() -> Callable[[str], None]:
    """Draw each level once for all the runs of a case. The returned function says which case is running."""
    draw, drawn, running = timed("drawing", Population.level), {}, [""]

    def level(population: Population, number: int) -> Any:
        if (running[0], number) not in drawn:
            drawn[running[0], number] = draw(population, number)
        return drawn[running[0], number]

    Population.level = level  # type: ignore[method-assign, assignment]
    return lambda case: running.__setitem__(0, case)


@cache
def env_of(case: str) -> gym.Env[Any, Any]:
    return gym.make("PolicyTeach-v0", max_episode_steps=ROUNDS, **CASES[case][0])


def train_unwrapped(options: dict[str, Any], seed: int) -> Callable[..., Any]:
    """Return a principal of the same PPO, trained on PolicyTeach-v0 without the wrappers."""
    env = gym.make_vec("PolicyTeach-v0", 256, max_episode_steps=ROUNDS, num_levels=4096, **options)
    model = build_model("ppo", SB3VecEnv(env), gamma=0.9, seed=seed, warm=False, overrides={})
    model.learn(TEACHERS["ppo"]["steps"])

    class Unwrapped(ta.Principal):
        def decide(self) -> Any:
            return model.predict(self.history[-1].observation, deterministic=True)[0]

    return Unwrapped


def run(case: str, name: str, seed: int) -> dict[str, float]:
    """Train if `name` is a teacher, and then teach the case's benchmark levels."""
    options, size = CASES[case]
    levels, principal, result = range(FIRST_BENCHMARK_LEVEL, FIRST_BENCHMARK_LEVEL + size), name, {}
    if name in TEACHERS:
        spent.clear()
        principal = teacher = ta.train(seed=seed, progress=False, rounds=ROUNDS, **options, **TEACHERS[name])
        teacher.check_benchmark(options["problem"], levels)
        seconds = teacher.curve[-1].seconds - spent["drawing"]
        result = {"seconds": seconds, "drawing": spent["drawing"], "env": spent["env"] / seconds}
        result["kept"] = teacher.evaluation.steps
    elif name == "unwrapped":
        spent.clear()
        principal = timed("all", train_unwrapped)(options, seed)
        result = {"seconds": spent["all"] - spent["drawing"]}
    outcomes = [ta.teach(env_of(case), principal, seed=i, level=level) for i, level in enumerate(levels)]
    if outcomes[0].value is None:
        rounds = [ROUNDS if outcome.status != "taught" else outcome.rounds for outcome in outcomes]
        return result | {"taught": np.mean([each.status == "taught" for each in outcomes]), "rounds": np.mean(rounds)}
    return result | {"gain": np.mean([outcome.value - outcome.initial.value for outcome in outcomes])}


def report(results: dict[str, dict[str, float]]) -> None:
    """Print a line for each row, with the figure of each seed."""
    for case, names in ROWS.items():
        for name in names:
            runs = [result for key, result in results.items() if key.startswith(f"{case}:{name}:")]
            if runs and (oracle := results.get(f"{case}:oracle:0")):
                runs = [result | {"gap closed": result["gain"] / oracle["gain"]} for result in runs]
            if runs:
                figures = (f"{key} " + "/".join(f"{result[key]:.4g}" for result in runs) for key in runs[0])
                print(f"{case:6}{name:15}", ", ".join(figures))


def main() -> None:
    known = [f"{case}:{name}" for case, names in ROWS.items() for name in names]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", default=known, help=", ".join(known))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--results", type=Path, default=Path("bench_rl.json"))
    arguments = parser.parse_args()
    if strays := set(arguments.rows) - set(known):
        parser.error(f"unknown rows: {', '.join(sorted(strays))}")
    torch.set_num_threads(1)
    results = json.loads(arguments.results.read_text()) if arguments.results.exists() else {}
    SB3VecEnv.step_wait = timed("env", SB3VecEnv.step_wait)
    begin = share_levels()
    for row in arguments.rows:
        case, name = row.split(":")
        begin(case)
        for seed in range(arguments.seeds if name in (*TEACHERS, "unwrapped") else 1):
            if f"{row}:{seed}" not in results:
                results[f"{row}:{seed}"] = run(case, name, seed)
                write_atomically(arguments.results, json.dumps(results, indent=1))
    report(results)


if __name__ == "__main__":
    main()

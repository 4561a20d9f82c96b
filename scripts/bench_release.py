"""Sets this checkout beside release 0.1.0, on the same large problems and in one run. It needs the git history.

    python scripts/bench_release.py [--seeds 3]

Both get the code below, which uses only what 0.1.0 documents. Each first compiles on a smaller problem.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASE = "c83be4c"
CHECKOUT = Path(__file__).absolute().parents[1]
FIRST_SEED = 300  # the suites use seeds from 0, and tuning those from 1,000

WORK = """
import sys, time
import numpy as np
import teaching_agents as ta, teaching_gym as tg
from teaching_gym.domains import grid_mdp

first, size = map(int, sys.argv[1:])

def gain(side, budget, seed, seconds):
    mdp = grid_mdp(np.ones((side, side), bool), 0.95, slip=0.3)
    ours, theirs = np.random.default_rng(seed).uniform(-1, 1, (2, mdp.n_states))
    problem = tg.Problem(mdp, goal=tg.PrincipalValue(ours), budget=budget, margin=0.007)
    unpaid = mdp.start @ mdp.evaluate(mdp.solve(theirs).policy, ours)
    return tg.solve(problem, theirs, time_limit=seconds).value - unpaid

def episode(kind, states, seed):
    return ta.teach(f"{kind}:states={states},tightness=1.1,seed={seed}", seed=0)

gain(30, 3, 0, 2), episode("maze", 300, 0)
for budget in (1, 3, 10):
    gains = [gain(50, budget, seed, 10) for seed in range(first, first + size)]
    print(f"  2,500 slippery states, budget {budget}, gains in 10 s:", *(f"{each:.2f}" for each in gains), flush=True)
outcomes = [episode(kind, 500, seed) for seed in range(first, first + 5 * size) for kind in ("grid", "maze")]
seconds = [each.seconds for outcome in outcomes for each in outcome.history]
print(
    f"  500 states, {len(outcomes)} learners: {np.mean([outcome.rounds for outcome in outcomes]):.2f} rounds;",
    f"a decision takes {np.mean(seconds):.2f} s, and at most {max(seconds):.2f} s",
)
"""


def run(name: str, root: Path, seeds: int) -> None:
    print(name, flush=True)
    variables = {"PYTHONPATH": os.pathsep.join([str(root), str(root / "agents")]), "OPENBLAS_NUM_THREADS": "1"}
    arguments = [sys.executable, "-c", WORK, str(FIRST_SEED), str(seeds)]
    subprocess.run(arguments, cwd=root, env=os.environ | variables, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3, help="value goals for each budget; ten times as many targets")
    seeds = parser.parse_args().seeds
    run("this checkout", CHECKOUT, seeds)
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "x"], cwd=folder, input=archive, check=True)
        run("release 0.1.0", Path(folder), seeds)


if __name__ == "__main__":
    main()

"""Runs each feature at its stated size limit under a 4 GB cap, and times how soon time limits and Ctrl-C take effect.

Each row is a new process. Work that is still going on after `--patience` seconds gets Ctrl-C. Linux only.

    python scripts/bench_limits.py sizes [WORD ...]      the library at its limits: how it ends, and its peak memory
    python scripts/bench_limits.py commands [WORD ...]   long commands: the wait after Ctrl-C, or past --time-limit

Words pick the rows whose names hold one of them.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time

from bench_speed import PRELUDE, cap_memory, environment, heading, is_wanted, show

STARTED = "started"
GIVE_UP = 30.0  # seconds after Ctrl-C

GRID, SCATTERED = "shapes.slippery(316**2)", "shapes.sprawling(125_000)"  # each has about 500,000 pairs
MOSTLY_UNAVAILABLE = "tg.MDP(shapes.sprawling(20_000, 100).matrix, 0.95, available=rng.random((20_000, 100)) < 0.24)"
BY_STATE = "n = 2600; maze(budget=n / 3{})"  # 2,600 weights times 13,000 pairs
TEACH, SOLVE = "ta.teach(scenario, seed=0, max_rounds=2)", "tg.solve(problem, weights, time_limit=None)"
COUNTS = "env = gym.make('PolicyTeach-v0', problem=scenario, learner='softmax', observe='trajectories', draw='any')"
HIDDEN = "env = gym.make('PolicyTeach-v0', problem=scenario, learner='optimal:discount=0.4..0.97', draw='any')"
STEPPER = """
problem = tg.Problem(mdp, goal=tg.TargetPolicy({0: 0}), budget=1, prior=tg.UniformPrior(-1, 1), %s)
env = %s("PolicyTeach-v0", problem=problem, draw="any", %s)"""
STEP = "env.reset(seed=0); env.step(env.action_space.sample())"
LARGEST = "mdp = shapes.sprawling(1_000_000, actions=10)"
BY_PAIR = "features='state-action', incentives='state-action'"
WALKS = "; walks = watch(20_000)"


def quick(mdp: str, goal: str = "target") -> str:
    return f"use(shapes.quick_scenario({mdp}, {goal!r}))"


SIZES = {
    "`mdp.solve`, 50,000,000 transitions": (LARGEST, "mdp.solve(rng.random(mdp.n_states))"),
    "`env.step`, 50,000,000 transitions": (LARGEST + STEPPER % ("", "gym.make", ""), STEP),
    "the vector env, 20,000,000 pairs, noisy, with a weight and a lever for each": (
        "from teaching_gym.envs.episodes import MAX_PAIRS; mdp = shapes.slippery(400)"
        + STEPPER % (BY_PAIR, "gym.make_vec", "num_envs=MAX_PAIRS // mdp.n_pairs, learner='softmax'"),
        STEP,
    ),
    "`tg.solve`, a target, 500,000 pairs on a grid": (quick(GRID), SOLVE),
    "`tg.solve`, a target, 500,000 scattered pairs": (quick(SCATTERED), SOLVE),
    "`tg.solve`, a target, 6,000 scattered states": (quick("shapes.sprawling(6000)"), SOLVE),
    "`tg.solve`, a value, 500,000 pairs on a grid": (quick(GRID, "value"), SOLVE),
    "`tg.solve`, a value, 500,000 scattered pairs": (quick(SCATTERED, "value"), SOLVE),
    "`ta.teach`, a target, 500,000 pairs on a grid": (quick(GRID), TEACH),
    "`ta.teach`, a target, 500,000 scattered pairs": (quick(SCATTERED), TEACH),
    "`ta.teach`, a value, 2,000,000 pairs, mostly unavailable": (quick(MOSTLY_UNAVAILABLE, "value"), TEACH),
    "`ta.teach`, a target, 10,000,000 transitions": (quick("shapes.sprawling(20_000, successors=125)"), TEACH),
    "`ta.teach`, a value, 500,000 pairs on a grid": (quick(GRID, "value"), TEACH),
    "`ta.teach`, counts, 500,000 pairs on a grid": (f"{quick(GRID)}; {COUNTS}", "ta.teach(env, seed=0, max_rounds=2)"),
    "`ta.teach`, a hidden discount, 500,000 pairs on a grid": (
        f"{quick(GRID)}; {HIDDEN}",
        "ta.teach(env, seed=0, max_rounds=2)",
    ),
    "`ta.teach`, a value, 2,600 weights": (
        BY_STATE.format(", goal='value'"),
        "ta.teach(tg.Scenario(problem, weights))",
    ),
    "`ta.teach`, counts, 2,600 weights": (f"{BY_STATE.format('')}; {COUNTS}", "ta.teach(env, seed=0, max_rounds=2)"),
    "`ta.teach`, a hidden discount, 2,600 weights": (
        f"{BY_STATE.format('')}; {HIDDEN}",
        "ta.teach(env, seed=0, max_rounds=2)",
    ),
    "`ta.infer`, 500,000 pairs on a grid": (quick(GRID) + WALKS, "ta.infer(problem, walks)"),
    "`ta.infer`, 2,600 weights": (BY_STATE.format("") + WALKS, "ta.infer(problem, walks)"),
}

SPRAWL = "random-mdp:states=3000,successors=5"
COMMANDS = [
    f"solve {SPRAWL},budget=3000 --time-limit 5",
    f"solve {SPRAWL},tightness=1.1 --time-limit 5",
    "solve maze:states=10000,goal=value,budget=20 --time-limit 5",
    "solve random-mdp:states=60,goal=value,tightness=0.5 --frontier --time-limit 5",
    f"solve {SPRAWL},budget=3000",
    "solve random-mdp:states=60,goal=value,tightness=0.5",
    "teach maze:states=2809,tightness=1.1",
    "bench --suite full",
    "reproduce elicitation",
    "train child-walk --out teacher",
]
MAIN = "from teaching_cli.main import main; main()"


def prepare() -> None:
    cap_memory()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a job that a script starts in the background ignores it


def run(arguments: list[str], patience: float, waits_for_start: bool) -> tuple[str, float]:
    """Run Python with a cap on its memory. Return how it ended, and its peak megabytes."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=environment(),
            preexec_fn=prepare,
            stdout=subprocess.PIPE if waits_for_start else subprocess.DEVNULL,
            stderr=errors,
            text=True,
        )
        if child.stdout:
            child.stdout.readline()
        started = time.monotonic()
        timers = [
            threading.Timer(patience, os.kill, [child.pid, signal.SIGINT]),
            threading.Timer(patience + GIVE_UP, os.kill, [child.pid, signal.SIGKILL]),
        ]
        for timer in timers:
            timer.start()
        _, status, usage = os.wait4(child.pid, 0)
        taken, code = time.monotonic() - started, os.waitstatus_to_exitcode(status)
        for timer in timers:
            timer.cancel()
        errors.seek(0)
        said = errors.read()
    if taken >= patience:
        return f"{taken - patience:.1f} s after Ctrl-C", usage.ru_maxrss / 1000
    if code < 0 or "Traceback" in said:
        print(said[-2000:], file=sys.stderr)
        return f"failed after {taken:.1f} s", usage.ru_maxrss / 1000
    return f"after {taken:.1f} s", usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=["sizes", "commands"])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--patience", type=float, help="seconds before Ctrl-C: 60 for sizes, and 8 for commands")
    arguments = parser.parse_args()
    heading("what", "ends", "peak memory")
    if arguments.table == "sizes":
        for name, (setup, work) in SIZES.items():
            if is_wanted(name, arguments.words):
                # A program that Ctrl-C ends would still wait for an abandoned solve, which is not the library's delay.
                code = f"{PRELUDE}{setup}\nprint({STARTED!r}, flush=True)\n"
                code += f"try: {work}\nexcept KeyboardInterrupt: __import__('os')._exit(0)"
                ending, megabytes = run(["-c", code], arguments.patience or 60, waits_for_start=True)
                show(name, ending, f"{megabytes:,.0f} MB")
    else:
        for command in COMMANDS:
            if is_wanted(command, arguments.words):
                ending, megabytes = run(["-c", MAIN, *command.split()], arguments.patience or 8, waits_for_start=False)
                show(f"`{command}`", ending, f"{megabytes:,.0f} MB")


if __name__ == "__main__":
    main()

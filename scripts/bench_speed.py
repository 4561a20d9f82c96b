"""Times every feature through Python, the env and the command line, on problems that nothing was tuned on.

Each cell is a new process, with at most 4 GB: CPU time and peak memory. Python rows leave out set-up and start-up;
command rows include them. Linux only. The rows of ICU-Sepsis need `pip install --no-deps icu-sepsis`.

    python scripts/bench_speed.py features [WORD ...]   each feature on slippery mazes, at one size and ten times that
    python scripts/bench_speed.py shapes [WORD ...]     the main features on other shapes of MDP, likewise
    python scripts/bench_speed.py large [WORD ...]      the largest jobs, and the first run after an install

Words pick the rows whose names hold one of them.
"""

import argparse
import os
import resource
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from shapes import SEED, SHAPES, has_icu

MOST_BYTES = 4 * 2**30
SHAPE_SIZE = 200  # states

PRELUDE = f"""
import functools, pathlib, shutil, time, timeit
import gymnasium as gym, numpy as np
import shapes, teaching_agents as ta, teaching_gym as tg
from teaching_gym.compiled import compile_seconds
from teaching_gym.io.tables import write_table

rng = np.random.default_rng({SEED})

def use(given):
    global scenario, problem, mdp, weights
    scenario, problem, mdp = given, given.problem, given.problem.mdp
    weights = rng.uniform(-1, 1, problem.n_weights) if scenario.weights is None else scenario.weights

def maze(**options):
    use(tg.load("maze", states=n, seed={SEED}, **(options or {{"budget": 1}})))

def decide():
    principal = ta.make_principal("bayesian", problem, seed=0)
    principal.tell(problem.incentives.zero(), mdp.solve(problem.rewards.table(weights)).policy)
    assert principal.ask() is not None, principal.status

def watch(steps, learner=tg.Softmax(4)):
    behaviour, walks = learner.behave(mdp, problem.rewards.tables(weights[None])).probabilities[0], []
    while sum(map(len, walks)) < steps:
        walks += mdp.simulate(behaviour, episodes=20, horizon=20, rng=rng, start=mdp.anywhere)
    return walks

def crowd():
    maze(goal="value", features=4, budget=3)
    people = tg.Scenario(problem.replace(crowd=True), problem.prior.sample(rng, 50))
    return gym.make("PolicyTeach-v0", problem=people, observe="trajectories", episodes=600)

def stepper(envs=0, **keywords):
    maze()
    make = functools.partial(gym.make_vec, num_envs=envs) if envs else gym.make
    env = make("PolicyTeach-v0", problem=problem, draw="any", terminate_on_success=False, **keywords)
    env.reset(seed=0)
    return env, env.action_space.sample()

def log():
    maze()
    walks = mdp.simulate(tg.Softmax(4).probabilities(mdp.solve(weights).q), episodes=n, horizon=20, rng=rng)
    rows = [(i, mdp.states[s], mdp.actions[a]) for i, walk in enumerate(walks) for s, a in walk]
    write_table("log.csv", ["episode", "state", "action"], rows)
    tg.save(problem, "problem.toml")
    return walks

def campaign():
    maze(tightness=1.1)
    shutil.rmtree("campaign", ignore_errors=True)
    ta.Campaign.new("campaign", problem).tell(mdp.solve(weights).policy)
"""
TIMED = """
def call():
    global note
    {code}
def clock():
    return time.process_time() - compile_seconds()
def once():
    return timeit.timeit(call, timer=clock, number=1)
taken = once()
if taken < 2:  # the first call loads compiled code
    taken = once()
    if taken < 0.02:
        taken = timeit.timeit(call, timer=clock, number=20) / 20
"""
COMMAND = """
import contextlib, io, pathlib, time
from teaching_cli.main import main
with contextlib.redirect_stdout(io.StringIO()):
    try:
        main({arguments!r})
    except SystemExit as end:
        assert not end.code
taken = time.process_time()
"""
# A child's `ru_maxrss` starts at its parent's size, so Linux's own high-water mark is read.
REPORT = """
print(taken, pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0], note)
"""
FIRST_TEACH = """
import pathlib, time, teaching_agents as ta
ta.teach({problem!r}, seed=0)
taken = time.process_time()
"""


@dataclass(frozen=True)
class Row:
    """`code` is timed after `setup`, with `n` set to the size. A command follows `$ `.

    `code` may set the global `note`, which is printed beside the time.
    """

    name: str
    size: int
    setup: str
    code: str


def maze(options: str) -> str:
    return f"maze:states={{n}},seed={SEED},{options}"


TRAIN = "ta.train(problem, steps=20_000, num_levels=64, eval_levels=16, progress=False)"
BATCH = "maze(); rewards, discounts = rng.normal(size=(1000, *mdp.shape)), rng.uniform(0.4, 0.97, 1000)"
HIDDEN = "; env = gym.make('PolicyTeach-v0', problem=scenario, learner='optimal:discount=0.4..0.97', draw='any')"
ESTIMATED = """
counts = rng.multinomial(10, mdp.dense())
estimate = tg.MDP.from_counts(counts, mdp.discount, actions=mdp.actions)
use(tg.Scenario(problem.replace(mdp=estimate), weights, mdp=mdp))"""
STEP = "env.step(offer)"
TIGHT, VALUE = "maze(tightness=1.1)", "maze(goal='value', tightness=0.8)"
FEATURES = [
    Row("`mdp.solve`", 1000, "maze()", "mdp.solve(weights)"),
    Row("`mdp.solve_soft`", 1000, "maze()", "mdp.solve_soft(mdp.reward_table(weights)[None], eta=4)"),
    Row("`mdp.solve_batch`, 1,000 discounts", 20, BATCH, "mdp.solve_batch(rewards, discounts=discounts)"),
    Row("`tg.solve`, target", 30, TIGHT, "tg.solve(problem, weights)"),
    Row(
        "  peer: Program 3.12 in PuLP",
        30,
        TIGHT + "\nfrom teaching_gym import reference",
        "reference.program_3_12(mdp, weights, problem.goal.options.argmax(axis=1), problem.budget, epsilon=0.007)",
    ),
    Row("`tg.solve`, value, 5 s at most", 12, VALUE, "tg.solve(problem, weights, time_limit=5)"),
    Row("`tg.solve`, value, logit", 25, VALUE, "tg.solve(problem.replace(learner='logit:eta=4'), weights)"),
    Row("`tg.unroll`, 20 steps", 100, "maze()", "tg.unroll(problem, 20)"),
    Row("`tg.save`", 1000, "maze()", "tg.save(problem, 'problem.toml')"),
    Row("`tg.load`", 1000, "maze(); tg.save(problem, 'problem.toml')", "tg.load('problem.toml')"),
    Row("`env.step`, optimal", 100, "env, offer = stepper()", STEP),
    Row("`env.step`, softmax counts", 100, "env, offer = stepper(learner='softmax', observe='trajectories')", STEP),
    Row("`env.step`, logit", 100, "env, offer = stepper(learner='logit')", STEP),
    Row("`env.step`, Q-learner", 100, "env, offer = stepper(learner='q-learning')", STEP),
    Row("`env.step`, 256 envs", 20, "env, offer = stepper(256)", STEP),
    Row("`env.render`, rgb_array", 20, "env, offer = stepper(render_mode='rgb_array')", "env.render()"),
    Row("`ta.teach`, target", 20, TIGHT, "ta.teach(scenario, seed=0)"),
    Row("  baseline: max-slack, 30 rounds", 20, TIGHT, "ta.teach(scenario, 'max-slack', seed=0, max_rounds=30)"),
    Row("`ta.teach`, value, 3 rounds", 12, VALUE, "ta.teach(scenario, seed=0, max_rounds=3)"),
    Row(
        "`ta.teach`, softmax counts, 3 rounds",
        20,
        TIGHT + "; env = gym.make('PolicyTeach-v0', problem=scenario, learner='softmax', observe='trajectories')",
        "ta.teach(env, seed=0, max_rounds=3)",
    ),
    Row("`ta.teach`, hidden discount, 3 rounds", 20, TIGHT + HIDDEN, "ta.teach(env, seed=0, max_rounds=3)"),
    Row("`ta.teach`, estimated MDP, 3 rounds", 20, TIGHT + ESTIMATED, "ta.teach(scenario, seed=0, max_rounds=3)"),
    Row("`ta.teach`, a crowd of 600, 3 rounds", 10, "env = crowd()", "ta.teach(env, seed=0, max_rounds=3)"),
    Row("`ta.teach`, `learned`, 3 rounds", 20, TIGHT, "ta.teach(scenario, 'learned', seed=0, max_rounds=3)"),
    Row("`ta.infer`, laplace", 20, "walks = log()", "ta.infer(problem, walks, method='laplace', seed=0)"),
    Row("`ta.infer`, hmc, 200 draws", 10, "walks = log()", "ta.infer(problem, walks, draws=200, seed=0)"),
    Row("  baseline: mh, 200 draws", 10, "walks = log()", "ta.infer(problem, walks, method='mh', draws=200, seed=0)"),
    Row("`ta.train`, 20,000 steps", 10, "maze(budget=n)", TRAIN),
    Row("`--help`", 1, "", "$ --help"),
    Row("`solve`", 100, "", "$ solve " + maze("tightness=1.1")),
    Row("`teach`", 20, "", "$ teach " + maze("tightness=1.1")),
    Row("`bench`, so many seeds", 10, "", "$ bench child-walk -p bayesian,random --seeds {n}"),
    Row("`infer`, 200 draws", 10, "log()", "$ infer problem.toml log.csv --draws 200"),
    Row("`campaign ask`", 20, "campaign()", "$ campaign ask campaign"),
    Row("`campaign status`", 20, "campaign(); ta.Campaign('campaign').status()", "$ campaign status campaign"),
]  # fmt: skip


TARGET, GAIN = "use(shapes.quick_scenario(shapes.{shape}(n)))", "use(shapes.quick_scenario(shapes.{shape}(n), 'value'))"
BY_SHAPE = {
    "a decision, target": (TARGET, "decide()"),
    "a decision, value": (GAIN, "decide()"),
    "`tg.solve`, target": (TARGET, "note = tg.solve(problem, weights, time_limit=None).status"),
    "`tg.solve`, value, logit": (GAIN, "tg.solve(problem.replace(learner='logit:eta=4'), weights, time_limit=5)"),
    "`ta.infer`, laplace": (TARGET + "; walks = watch(2000)", "ta.infer(problem, walks, method='laplace')"),
    "command `teach`": (TARGET + "; tg.save(scenario, 'problem.toml')", "$ teach problem.toml --max-rounds 3"),
}

ROUNDS = "outcome = ta.teach(scenario, seed=0); note = f'{outcome.status} in {outcome.rounds} rounds'"
CONVERGED = "note = 'converged' if ta.infer(problem, walks).converged else 'not converged'"
SLIPPERY = "use(shapes.scenario(shapes.slippery(n), goal='value', budget=5))"
GAINED = (
    "unpaid = problem.goal.value_of(mdp.solve(weights).policy); "
    "note = f'a gain of {tg.solve(problem, weights, time_limit=10).value - unpaid:.2f}'"
)
LARGE = [
    Row("ICU-Sepsis, a decision for a target", 716, "use(shapes.icu_scenario())", "decide()"),
    Row("ICU-Sepsis, a decision for a value", 716, "use(shapes.icu_scenario('value'))", "decide()"),
    Row(
        "ICU-Sepsis, `ta.infer` of 4 weights from 20,000 steps",
        716,
        "use(shapes.icu_scenario()); walks = watch(20_000, tg.Softmax(20))",
        CONVERGED,
    ),
    Row("a decision with a weight per state", 500, TIGHT, "decide()"),
    Row("a decision with a weight per state", 2809, TIGHT, "decide()"),
    Row("a whole episode with 20 features", 10_000, "maze(features=20, tightness=1.1)", ROUNDS),
    Row("`tg.solve` for a value on a slippery grid, in 10 s", 2500, SLIPPERY, GAINED),
]
FIRST_RUNS = {"child-walk": 16, "maze:states=100": 100}


@dataclass(frozen=True)
class Cost:
    """CPU seconds, peak megabytes and a note. If the work was stopped or failed, only the note is set."""

    seconds: float | None
    megabytes: float | None
    note: str

    def __str__(self) -> str:
        if self.seconds is None:
            return self.note
        time = f"{self.seconds:.2f} s" if self.seconds >= 0.095 else f"{self.seconds * 1e3:.2g} ms"
        return f"{time}, {self.note}" if self.note else time

    @property
    def memory(self) -> str:
        return "" if self.megabytes is None else f"{self.megabytes:.0f} MB"


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))


def environment(**variables: str) -> dict[str, str]:
    """Return the variables for a child process, which can then import the scripts beside this one."""
    path = os.pathsep.join([str(Path(__file__).parent.absolute()), os.environ.get("PYTHONPATH", "")])
    return os.environ | variables | {"PYTHONPATH": path}


def run(code: str, folder: str, patience: int, **variables: str) -> Cost:
    """Run Python code that sets `taken` in a new process, for at most `patience` CPU seconds."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (patience, patience))
        cap_memory()

    done = subprocess.run(
        [sys.executable, "-c", f"note = ''\n{code}{REPORT}"],
        cwd=folder,
        env=environment(**variables),
        preexec_fn=limit,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode in (-signal.SIGKILL, -signal.SIGXCPU):
        return Cost(None, None, f"over {patience} s")
    if done.returncode:
        print(done.stderr[-2000:], file=sys.stderr)
        return Cost(None, None, "failed")
    seconds, kilobytes, *note = done.stdout.splitlines()[-1].split()
    return Cost(float(seconds), float(kilobytes) / 1000, " ".join(note))


def measure(row: Row, size: int, patience: int) -> Cost:
    setup = f"n = {size}{PRELUDE}{row.setup}"
    with tempfile.TemporaryDirectory() as folder:
        if not row.code.startswith("$ "):
            return run(setup + TIMED.format(code=row.code), folder, patience)
        if row.setup and (prepared := run(f"{setup}\ntaken = 0", folder, patience)).seconds is None:
            return prepared
        return run(COMMAND.format(arguments=row.code.format(n=size).split()[1:]), folder, patience)


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    show(*cells)
    show(*["---"] * len(cells))


def is_wanted(name: str, words: list[str]) -> bool:
    return not words or any(word in name for word in words)


def time_features(words: list[str], patience: int) -> None:
    heading("what", "size", "time", "at ten times the size", "peak memory there")
    for row in FEATURES:
        if is_wanted(row.name, words):
            small, large = (measure(row, size, patience) for size in (row.size, 10 * row.size))
            show(row.name.strip(), f"{row.size:,}", small, large, large.memory)


def time_shapes(words: list[str], patience: int) -> None:
    heading("shape", "states", *BY_SHAPE)
    for shape in SHAPES:
        for size in (SHAPE_SIZE, 10 * SHAPE_SIZE):
            if is_wanted(f"{shape}-{size}-states", words):
                rows = [Row(name, size, setup.format(shape=shape), code) for name, (setup, code) in BY_SHAPE.items()]
                show(shape.replace("_", " "), f"{size:,}", *(measure(row, size, patience) for row in rows))


def time_large(words: list[str], patience: int) -> None:
    heading("what", "states", "time", "peak memory")
    for row in LARGE:
        if is_wanted(row.name, words) and (has_icu() or "ICU" not in row.name):
            cost = measure(row, row.size, patience)
            show(row.name, f"{row.size:,}", cost, cost.memory)
    for problem, states in FIRST_RUNS.items():
        if is_wanted(name := f"the first `teach` after an install, on `{problem}`", words):
            with tempfile.TemporaryDirectory() as folder:
                cost = run(FIRST_TEACH.format(problem=problem), folder, patience, NUMBA_CACHE_DIR=folder)
            show(name, states, cost, cost.memory)


def main() -> None:
    tables = {"features": time_features, "shapes": time_shapes, "large": time_large}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--patience", type=int, default=120, help="CPU seconds for one cell, with its set-up")
    arguments = parser.parse_args()
    tables[arguments.table](arguments.words, arguments.patience)


if __name__ == "__main__":
    main()

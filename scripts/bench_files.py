"""Times the loading of large problem files, and a campaign's commands in round 50.

Each figure is of a fresh process, start-up included: CPU seconds, wall seconds and peak memory.

    python scripts/bench_files.py [load] [campaign] [logs]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

STATE = "state number {}".format
TOML = f"""version = 1
discount = 0.9
budget = 3
start = "{STATE(0)}"
transitions = "transitions.csv"
thin = 0
goal.reward = {{ "{STATE(1)}" = 1 }}
"""
LOAD = "import sys, teaching_gym; teaching_gym.load(sys.argv[1])"
CLI = "from teaching_cli.main import main; main()"
FORMS = ("probabilities", "semicolons, decimal commas", "semicolons, decimal points", "percentages", "log")


def measure(label: str, code: str, *arguments: object) -> None:
    """Run Python code in a new process, and print what it took."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - started
    print(
        f"{label:58} {cpu:6.2f} s CPU {wall:6.2f} s wall {usage.ru_maxrss / 1024:5.0f} MB", "(refused)" * bool(status)
    )


def lines(rows: int, form: str) -> Iterator[str]:
    """Yield a table of 4 actions with 5 next states each. Every probability is distinct, which is the worst case."""
    import random

    rng, states = random.Random(0), rows // 20
    delimiter = ";" if "semicolons" in form else ","
    yield delimiter.join(["state", "action", "next_state", "probability"][: 3 if form == "log" else 4])
    for pair in range(4 * states):
        shares = [rng.random() for _ in range(5)]
        for share in shares:
            chance = share / sum(shares)
            number = f"{100 * chance:.10f}%" if form == "percentages" else repr(chance)
            cells = [STATE(pair // 4), f"action {pair % 4}", STATE(rng.randrange(states))]
            yield delimiter.join(cells + [number.replace(".", ",") if "commas" in form else number] * (form != "log"))


def bench_load(folder: Path) -> None:
    """Time `tg.load` as the rows grow, and on each form of table."""
    (folder / "problem.toml").write_text(TOML)
    measure("import alone", "import teaching_gym")
    for rows, form in [(250_000, FORMS[0]), (2_000_000, FORMS[0]), *((1_000_000, form) for form in FORMS)]:
        with (folder / "transitions.csv").open("w") as file:
            file.writelines(line + "\n" for line in lines(rows, form))
        measure(f"load {rows:,} rows: {form}", LOAD, folder)
    os.truncate(folder / "transitions.csv", 2**30)
    measure("load a table of 1 GB", f"import sys; sys.excepthook = lambda *_: None; {LOAD}", folder)


def play(folder: str, name: str, kind: str) -> None:
    """Tell a new campaign 50 rounds of random offers, which leave the goal unmet."""
    import gymnasium as gym
    import numpy as np

    import teaching_agents as ta

    noise = {"learner": "softmax", "observe": "trajectories", "starts": "anywhere"} if kind == "logs" else {}
    env = gym.make("PolicyTeach-v0", problem=name, max_episode_steps=-1, **noise)
    core, rng = env.unwrapped, np.random.default_rng(0)
    campaign = ta.Campaign.new(folder, core.problem)
    seen, info = env.reset(seed=0)
    for _ in range(50):
        campaign.tell(core.episodes.typed(seen), incentive=info["incentive"], success=False if noise else None)
        seen, _, _, _, info = env.step(core.problem.incentives.sample(rng))
    campaign.status()  # fills numba's cache, as the earlier rounds of a real campaign do


def bench_campaign(folder: Path) -> None:
    """Time `ask` and `status` on 100 states."""
    cases = [("grid:states=100", "policies"), ("grid:states=100", "logs"), ("grid:states=100,goal=value", "policies")]
    for number, (name, kind) in enumerate(cases):
        campaign = folder / str(number)
        subprocess.run([sys.executable, __file__, "play", campaign, name, kind], check=True)
        measure(f"ask in round 50: {name}, {kind}", CLI, "campaign", "ask", campaign)
        measure("status", CLI, "campaign", "status", campaign)
    measure("--help", CLI, "campaign", "--help")


def bench_logs(folder: Path, learners: int = 30, most: int = 30) -> None:
    """Compare `teach`, which the env tells of success, with a campaign that has only the logs to judge by."""
    import gymnasium as gym
    import numpy as np

    import teaching_agents as ta

    for episodes, starts in [(20, "start"), (100, "anywhere")]:
        env = gym.make("PolicyTeach-v0", learner="softmax", observe="trajectories", episodes=episodes, starts=starts)
        core, told, judged, wrong = env.unwrapped, [], [], 0
        for seed in range(learners):
            outcome = ta.teach(env, seed=seed, max_rounds=most)
            told += [outcome.rounds] * (outcome.status == "taught")
            campaign = ta.Campaign.new(folder / f"{starts}-{seed}", core.problem, seed=seed)
            seen, info = env.reset(seed=seed)
            while (number := campaign.tell(core.episodes.typed(seen))) <= most and (offer := campaign.ask()):
                seen, _, _, _, info = env.step(offer.incentive)
            if number <= most and campaign.status().status == "taught":
                judged.append(number)
                wrong += not info["is_success"]
        print(f"{episodes} episodes a round from {starts}, {learners} learners, at most {most} rounds")
        for name, rounds in (("teach", told), ("campaign", judged)):
            print(f"  {name}: {len(rounds)} taught, median round {np.median(rounds) if rounds else None}")
        print(f"  wrongly called taught: {wrong}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["play"]:
        play(*sys.argv[2:])
    else:
        for part in sys.argv[1:] or ["load", "campaign", "logs"]:
            with tempfile.TemporaryDirectory() as scratch:
                {"load": bench_load, "campaign": bench_campaign, "logs": bench_logs}[part](Path(scratch))

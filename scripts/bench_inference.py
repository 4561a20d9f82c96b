"""Measures `infer` at its default settings on the paper's random MDPs: speed, loss, scaling and calibration.

Times are CPU seconds of the whole call, warm-up and diagnostics included. Usage: bench_inference.py [PART ...]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import teaching_agents as ta
from teaching_agents.inference import METHODS, ConvergenceWarning
from teaching_agents.reproduce.elicitation import Demonstration, Setting
from teaching_gym import VisitCounts

SEED = 1  # the reproduction and the tests use 0


def timed(shown: Demonstration, method: str = "hmc", **options: Any) -> tuple[ta.Posterior, float]:
    """Return the posterior and its CPU seconds."""
    start = time.process_time()
    posterior = ta.infer(shown.mdp, options.pop("seen", shown.trajectories), method, **options)
    return posterior, time.process_time() - start


def compare(runs: int) -> None:
    """Print every method's loss, and the least effective samples a second of hmc and mh, from the same runs."""
    for eta in (1.0, 4.0, 8.0):
        losses: dict[str, list[float]] = {name: [] for name in ("demonstrator", *METHODS)}
        rates: dict[str, list[float]] = {"hmc": [], "mh": []}
        seconds, agreed = [], 0
        for run in range(runs):
            shown = Demonstration.draw(Setting(eta=eta), SEED, run)
            losses["demonstrator"].append(shown.loss(shown.behaviour))
            for method in METHODS:
                posterior, took = timed(shown, method, seed=run)
                losses[method].append(shown.loss(posterior.behaviour))
                if method in rates:
                    rates[method].append(posterior.diagnostics.min_ess / took)
                if method == "hmc":
                    seconds.append(took)
                    agreed += bool(posterior.converged)
        ours, theirs = np.array(rates["hmc"]), np.array(rates["mh"])
        print(f"eta {eta:g}, {runs} runs")
        print("  mean loss: " + ", ".join(f"{name} {np.mean(values):.2f}" for name, values in losses.items()))
        print(f"  least ESS/s: hmc median {np.median(ours):.0f}, worst {ours.min():.0f}; mh {np.median(theirs):.1f}")
        print(f"  hmc over mh: median {np.median(ours / theirs):.0f}, worst {(ours / theirs).min():.0f}")
        print(f"  hmc: {agreed} converged, in a median of {np.median(seconds):.2f} s and at most {max(seconds):.2f} s")


def loss(runs: int) -> None:
    """Print hmc's loss beside its closest rival's on the walks of `reproduce elicitation`, which draws less."""
    for eta in (1.0, 4.0, 8.0):
        shows = [Demonstration.draw(Setting(eta=eta), 0, run) for run in range(10 * runs)]
        ours, theirs = (
            np.array([shown.loss(timed(shown, method)[0].policy) for shown in shows]) for method in ("hmc", "counts")
        )
        error = (ours - theirs).std(ddof=1) / np.sqrt(len(shows))
        print(f"eta {eta:g}, {len(shows)} runs: hmc {ours.mean():.2f}, counts {theirs.mean():.2f}, gap ± {error:.2f}")


def scaling(runs: int) -> None:
    """Print hmc's time against the steps, once they are counted, and against the states."""
    for setting, size in (
        (Setting(steps=1000), runs),
        (Setting(steps=1_000_000), runs),
        (Setting(states=64), max(runs // 5, 1)),
    ):
        results = []
        for run in range(size):
            shown = Demonstration.draw(setting, SEED, run)
            posterior, took = timed(shown, seed=run, seen=VisitCounts.of(shown.mdp, shown.trajectories))
            results.append((took, 1000 * took / posterior.eta.shape[1], posterior.converged))
        seconds, per_thousand, agreed = np.transpose(results)
        print(
            f"{setting.states} states, {setting.steps:,} steps: {agreed.sum():.0f} of {size} converged; mean "
            f"{seconds.mean():.2f} s, at most {seconds.max():.2f} s; {per_thousand.mean():.2f} s per 1,000 draws"
        )


def calibration(runs: int) -> None:
    """Print how often hmc's intervals hold weights and η that were drawn from the prior."""
    ranks, agreed = [], 0
    for run, eta in enumerate(np.random.default_rng(SEED).exponential(size=5 * runs)):
        shown = Demonstration.draw(Setting(eta=eta), SEED, run)
        posterior, _ = timed(shown, seed=run)
        ranks.append((np.dstack([posterior.weights, posterior.eta]) < np.append(shown.reward, eta)).mean(axis=(0, 1)))
        agreed += bool(posterior.converged)
    print(f"calibration, {len(ranks)} runs, {agreed} converged")
    for level in (0.5, 0.9):
        covered = np.abs(np.array(ranks) - 0.5) <= level / 2
        print(
            f"  {level:.0%} intervals hold {covered[:, :-1].mean():.1%} of weights, {covered[:, -1].mean():.0%} of eta"
        )


PARTS: dict[str, Callable[[int], None]] = {
    "compare": compare,
    "loss": loss,
    "scaling": scaling,
    "calibration": calibration,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}")
    warnings.simplefilter("ignore", ConvergenceWarning)
    for method in METHODS:  # compiles and imports
        timed(Demonstration.draw(Setting(), SEED, 0), method, draws=10)
    with threadpool_limits(1):
        for part in arguments.parts or PARTS:
            PARTS[part](arguments.runs)


if __name__ == "__main__":
    main()

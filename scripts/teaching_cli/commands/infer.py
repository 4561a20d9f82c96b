"""`policy-teach infer`."""

import io
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from teaching_cli.options import PlotOption, check_outputs
from teaching_cli.output import JsonOption, ProblemArgument, SeedOption, note, print_json, print_table, progress, say


def command(
    problem: ProblemArgument,
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A CSV file: episode, state, action.")],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="hmc, mh, gibbs, policy-walk, ng-russell, mwal or counts.")
    ] = "hmc",
    incentives: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What was offered: lever or state, amount, and maybe round.")
    ] = None,
    eta: Annotated[float | None, typer.Option(help="The learner's greediness, if it is known.")] = None,
    eta_prior: Annotated[
        tuple[float, float] | None, typer.Option(metavar="SHAPE RATE", help="Its Gamma prior if not; by default 1 1.")
    ] = None,
    learner: Annotated[str | None, typer.Option(metavar="NAME", help="Use only this learner's rows.")] = None,
    level: Annotated[float, typer.Option(help="The probability within each interval.")] = 0.9,
    chains: Annotated[int, typer.Option(help="How many chains a sampler runs.")] = 4,
    draws: Annotated[int | None, typer.Option(help="Take exactly so many draws in each chain.")] = None,
    max_draws: Annotated[int, typer.Option(help="The cap on each chain's draws, until the chains agree.")] = 16_000,
    seed: SeedOption = 0,
    plot: PlotOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the draws, as NumPy's .npz.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate a learner's hidden reward from a log of what it did."""
    import teaching_gym as tg
    from teaching_agents.inference import METHODS, ConvergenceWarning, infer
    from teaching_agents.inference.methods import SAMPLERS
    from teaching_gym.io.logs import read_log

    check_outputs(out, plot=plot)
    if not 0 < level < 1:
        raise ValueError(f"--level must be between 0 and 1, not {level:g}")
    if (plot or out) and method in METHODS and method not in SAMPLERS:
        raise ValueError(f"--plot and --out need a sampler's draws, and {method} gives one estimate; use --json")
    if out is not None and out.suffix.lower() != ".npz":
        raise ValueError(f"{out}: the name of a file of draws must end in .npz")
    task = tg.load(problem).problem
    steps = read_log(log, task, learner=learner)
    if incentives is None and len(steps.rounds) > 1:
        note(f"the log has {len(steps.rounds)} rounds and --incentives is not given: all are taken as unpaid")
    with progress("sampling") as report, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        posterior = infer(
            task,
            steps,
            method,
            incentives=incentives,
            eta=eta,
            eta_prior=eta_prior,
            seed=seed,
            chains=chains,
            draws=draws,
            max_draws=max_draws,
            progress=report,
        )
    result = {"problem": problem, "steps": len(steps.steps)} | posterior.summary(level)
    if as_json:
        print_json(result)
    else:
        _print(result)
    if posterior.converged is False:
        note("warning: the chains do not agree, so do not trust this result")
    if out is not None:
        _save(out, posterior)
    if plot is not None:
        posterior.plot(plot)


def _print(result: dict[str, Any]) -> None:
    low, high = 50 * (1 - result["level"]), 50 * (1 + result["level"])
    headings = {"mean": "mean", "sd": "sd", "low": f"{low:g}%", "high": f"{high:g}%", "rhat": "R-hat", "ess": "ESS"}
    formats = {"rhat": ".3f", "ess": ".0f"}
    rows = [*result["weights"].items(), *([("η (greediness)", result["eta"])] if result["eta"] else [])]
    if rows:
        keys = list(rows[0][1])
        print_table(
            ["weight", *map(headings.__getitem__, keys)],
            [
                [name, *("" if row[key] is None else format(row[key], formats.get(key, ".4g")) for key in keys)]
                for name, row in rows
            ],
        )
        say()
    print_table(["state", "action"], result["policy"].items(), title="The policy without any incentive:")
    say()
    say(f"{result['method']}, on {result['steps']:,} steps. {result['verdict']}")
    if result["unidentified"]:
        say("What these data cannot identify:")
        for sentence in result["unidentified"]:
            say(f"- {sentence}")


def _save(path: Path, posterior: Any) -> None:
    import numpy as np

    from teaching_gym.io.atomic import write_atomically

    content = io.BytesIO()
    np.savez(content, weights=posterior.weights, eta=posterior.eta, names=np.array(posterior.names))
    write_atomically(path, content.getvalue())

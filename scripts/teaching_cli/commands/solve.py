"""`policy-teach solve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from teaching_cli import offers
from teaching_cli.options import (
    BudgetOption,
    IncentiveOutOption,
    PlotOption,
    WeightsOption,
    check_outputs,
    read_weights,
    with_budget,
)
from teaching_cli.output import JsonOption, ProblemArgument, note, print_json, print_table, say


def command(
    problem: ProblemArgument,
    weights: WeightsOption = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Draws the learner, if no weights are given.")] = None,
    budget: BudgetOption = None,
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", help="Then give the best found and a bound.")] = 60.0,
    frontier: Annotated[bool, typer.Option("--frontier", help="Tabulate what each budget buys.")] = False,
    budgets: Annotated[str | None, typer.Option(metavar="A,B,...", help="The budgets of the frontier.")] = None,
    plot: PlotOption = None,
    out: IncentiveOutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the best incentive for a learner whose reward is known."""
    import teaching_gym as tg
    from teaching_gym.io.digits import shorten
    from teaching_gym.rendering import Frame
    from teaching_gym.rendering.text import as_text

    check_outputs(out, plot=plot)
    if (frontier or budgets is not None) and out is not None:
        raise ValueError("--out saves one incentive, and a frontier has many; use --json")
    scenario = tg.load(problem)
    known = _weights(problem, scenario, seed) if weights is None else read_weights(weights, scenario.problem)
    task = with_budget(scenario.problem, budget)
    if frontier or budgets is not None:
        _frontier(problem, task, known, budgets, time_limit, plot, as_json)
        return
    solution = tg.solve(task, known, time_limit=time_limit)
    offer = _describe(task, solution, None if as_json else known)
    shown = task.incentives.zero() if solution.incentive is None else shorten(task, solution.incentive, known)
    title = "With no incentive" if solution.incentive is None else "With the incentive"
    frame = Frame.of(task, shown, task.mdp.solve(task.rewards.table(known, shown)).policy, solution.value)
    if as_json:
        print_json({"problem": problem, **offer})
    else:
        _print(task, solution, offer)
        say()
        say(as_text(frame, title))
    if out is not None:
        offers.save_offer(out, task, offer)
    if plot is not None:
        from teaching_gym.rendering import figures

        figures.save(figures.draw_round(figures.blank(*figures.ROUND_INCHES), frame, title), plot)


def _weights(name: str, scenario: Any, seed: int | None) -> Any:
    from teaching_gym.envs import PolicyTeachEnv

    if scenario.weights is not None:
        return scenario.weights
    if seed is None and Path(name).exists():
        raise ValueError(f"{name} has no learner's weights; give --weights FILE, or --seed N to draw from the prior")
    env = PolicyTeachEnv(scenario)
    env.reset(seed=seed or 0)
    note(f"solving for a learner drawn from the prior with seed {seed or 0}")
    return env.hidden_weights


def _describe(problem: Any, solution: Any, weights: Any) -> dict[str, Any]:
    return offers.describe(problem, solution, weights) | {
        "least_budget": solution.least_budget,
        "bound": solution.bound,
    }


def _print(problem: Any, solution: Any, offer: dict[str, Any]) -> None:
    say(f"status: {solution.status}")
    if solution.status not in ("optimal", "unteachable"):
        say(f"bound: no {'cost is below' if solution.value is None else 'value is above'} {solution.bound:.6g}")
    if solution.incentive is None and solution.least_budget < float("inf"):
        label = "least budget" if solution.bound >= solution.least_budget else "least budget found in the time"
        say(f"{label}: {_rounded_up(solution.least_budget)}, where the budget is {problem.budget:.6g}")
    elif solution.status == "unteachable":
        proved = solution.bound == float("inf")
        say(f"least budget: {'no budget would do' if proved else f'none found in the time; over {solution.bound:.6g}'}")
    offers.print_offer(offer)


def _rounded_up(budget: float) -> str:
    """Six digits, and never less than `budget`: it must be enough as printed."""
    from decimal import ROUND_CEILING, Context

    return f"{float(Context(6, ROUND_CEILING).create_decimal(repr(float(budget)))):.6g}"


def _frontier(
    name: str, problem: Any, weights: Any, budgets: str | None, time_limit: float, plot: Path | None, as_json: bool
) -> None:
    from teaching_gym.solvers import frontier

    try:
        chosen = None if budgets is None else [float(budget) for budget in budgets.split(",")]
    except ValueError:
        raise ValueError(f"--budgets must be numbers with commas between them, not {budgets!r}") from None
    points = frontier(problem, weights, chosen, time_limit=time_limit)
    rows = [_describe(problem.replace(budget=b, margin=problem.margin), solution, None) for b, solution in points]
    if as_json:
        print_json({"problem": name, "frontier": rows})
    else:
        keys = [key for key in ("value", "bound", "cost", "payments") if key != "value" or rows[0][key] is not None]
        if all(row["status"] in ("optimal", "unteachable") for row in rows):
            keys.remove("bound")
        print_table(
            ["budget", "status", *keys, "loops"],
            [
                [
                    f"{row['budget']:.6g}" if row["incentive"] is None else _rounded_up(float(f"{row['budget']:.14g}")),
                    row["status"],
                    *("" if row[key] in (None, float("inf")) else f"{row[key]:.6g}" for key in keys),
                    "" if row["incentive"] is None else offers.listed(row["loops"]),
                ]
                for row in rows
            ],
        )
    if plot is not None:
        from teaching_gym.rendering import figures

        figures.save(figures.frontier(problem, points, name), plot)

"""policy-teach train."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from teaching_cli.output import JsonOption, ProblemArgument, SeedOption, note, print_json, say

if TYPE_CHECKING:
    from teaching_agents.rl import Evaluation

_INTERRUPTED = 130


def command(
    problem: ProblemArgument,
    out: Annotated[Path, typer.Option(help="The folder for the teacher, checkpoint, curve and logs.")] = Path(
        "teacher"
    ),
    algorithm: Annotated[str, typer.Option(help="ppo, sac or recurrent-ppo.")] = "ppo",
    steps: Annotated[int | None, typer.Option(help="Rounds of RL; by default up to a million.")] = None,
    warm_start: Annotated[str | None, typer.Option(help="gradient (the best), or bayesian to imitate it.")] = None,
    warm_steps: Annotated[int | None, typer.Option(help="Rounds of the warm start.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in the folder.")] = False,
    rounds: Annotated[int, typer.Option(help="The most rounds for one learner.")] = 10,
    learner: Annotated[str | None, typer.Option(help="optimal, softmax or q-learning.")] = None,
    observe: Annotated[str, typer.Option(help="policy or trajectories.")] = "policy",
    draw: Annotated[str, typer.Option(help="Which learners of the prior: teachable or any.")] = "teachable",
    min_cost: Annotated[float, typer.Option(help="Keep learners that cost over this share of the budget.")] = 0.0,
    num_levels: Annotated[int, typer.Option(help="How many learners RL trains on.")] = 4096,
    eval_levels: Annotated[int, typer.Option(help="How many further learners it is evaluated on.")] = 500,
    eval_every: Annotated[int | None, typer.Option(help="Rounds between evaluations and checkpoints.")] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train a teacher by reinforcement learning. Its folder then works as a principal in `teach` and `bench`."""
    from dataclasses import asdict

    from teaching_agents.rl import train
    from teaching_agents.rl.teacher import TEACHER_FILE

    teacher = train(
        problem,
        algorithm,
        steps=steps,
        seed=seed,
        warm_start=warm_start,
        warm_steps=warm_steps,
        directory=out,
        resume=resume,
        eval_every=eval_every,
        eval_levels=eval_levels,
        on_evaluation=lambda point: note(f"step {point.steps:,}: {_describe(point)}"),
        rounds=rounds,
        learner=learner,
        observe=observe,
        draw=draw,
        min_cost=min_cost,
        num_levels=num_levels,
    )
    best, last, path = teacher.evaluation, teacher.curve[-1], str(out / TEACHER_FILE)
    assert best is not None
    interrupted = last.steps < teacher.training["steps"] + teacher.training["warm_steps"]
    if as_json:
        curve = [asdict(point) for point in teacher.curve]
        print_json({"path": path, "interrupted": interrupted, "best": asdict(best), "curve": curve} | teacher.training)
    else:
        say(f"Trained for {last.steps:,} steps in {last.seconds:.0f} CPU seconds.")
        say(f"The best teacher, at step {best.steps:,}: {_describe(best)}, on {eval_levels:,} evaluation levels.")
        say(f"Saved as {path}")
    if interrupted:
        note("Run the same command with --resume to go on.")
        raise typer.Exit(_INTERRUPTED)


def _describe(point: "Evaluation") -> str:
    if point.value is None:
        return f"{point.taught:.1%} taught, {point.rounds:.2f} rounds on average"
    return f"mean best value {point.value:.4g}"

"""`train`: checks what it is asked for, and only then imports torch."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teaching_agents.rl.envs import DEFAULTS, split
from teaching_agents.rl.evaluation import Evaluation
from teaching_agents.rl.extra import require_extra
from teaching_agents.rl.teacher import Teacher
from teaching_gym import Scenario, load
from teaching_gym.checks import count
from teaching_gym.loading import Source
from teaching_gym.names import unknown
from teaching_gym.wrappers import History

ALGORITHMS = {"ppo": (1_000_000, 256), "sac": (200_000, 64), "recurrent-ppo": (500_000, 256)}  # steps, envs
WARM_STARTS = ("gradient", "bayesian")
MAX_FEATURES = 50_000  # at this width, a rollout of PPO takes 800 MB
_EVALUATIONS = 10


@dataclass(frozen=True)
class Settings:
    """The arguments of `train` that decide the result, checked and with their defaults."""

    algorithm: str
    steps: int
    seed: int
    warm_start: Any
    warm_steps: int
    num_envs: int
    eval_levels: int
    hyperparameters: dict[str, Any]


def train(
    problem: Source = "child-walk",
    algorithm: str = "ppo",
    *,
    steps: int | None = None,
    seed: int = 0,
    warm_start: str | bool | Callable[..., Any] | None = None,
    warm_steps: int | None = None,
    directory: str | os.PathLike[str] | None = None,
    resume: bool = False,
    num_envs: int | None = None,
    eval_every: int | None = None,
    eval_levels: int = 500,
    hyperparameters: dict[str, Any] | None = None,
    threads: int = 1,
    progress: bool = True,
    on_evaluation: Callable[[Evaluation], None] | None = None,
    **options: Any,
) -> Teacher:
    """Train a teacher, and return the one that did best on levels that it was not trained on.

    Learners come from the prior: a scenario's fixed weights are never used. An interrupt ends training early, with a
    warning, and the best teacher so far is returned. Further keywords are those of PolicyTeachRL-v0.

    Args:
        algorithm: "ppo", "sac" or "recurrent-ppo".
        steps: rounds of RL, rounded up to whole batches; 0 stops after the warm start.
        warm_start: "gradient" (or True) follows gradients from simulated learners; "bayesian", or the class of a
            principal, imitates it.
        warm_steps: rounds of the warm start: by default 2,000,000 for "gradient", and otherwise 20,000.
        directory: gets the best teacher, a checkpoint, the learning curve and TensorBoard logs, as training goes.
        resume: go on from the checkpoint in `directory`. Only `steps` may differ from before.
        eval_every: rounds between evaluations, which also write to `directory`; by default a tenth of each phase.
        eval_levels: how many levels each evaluation takes, from those after the training levels.
        hyperparameters: keywords for the constructor of the Stable-Baselines3 algorithm.
        threads: for torch. The networks are too small to gain from many.
        progress: show a bar, if stderr is a terminal.
    """
    if algorithm not in ALGORITHMS:
        raise unknown("algorithm", algorithm, ALGORITHMS)
    warm_start = "gradient" if warm_start is True else warm_start or None
    if not (warm_start is None or warm_start in WARM_STARTS or callable(warm_start)):
        raise unknown("warm_start", warm_start, WARM_STARTS)
    if warm_start is None and warm_steps is not None:
        raise ValueError("warm_steps needs a warm_start")
    if warm_steps is None:
        warm_steps = 2_000_000 if warm_start == "gradient" else 20_000
    if resume and directory is None:
        raise ValueError("resume needs the directory of the run to go on with")
    if "weights" in options:
        raise ValueError("weights: a teacher is trained on learners from the prior; for known weights, use tg.solve")
    if "gamma" in (hyperparameters or {}):
        raise ValueError("give gamma to train itself, not in hyperparameters: the shaping must use it too")
    settings = Settings(
        algorithm,
        count(ALGORITHMS[algorithm][0] if steps is None else steps, "steps", least=0 if warm_start else 1),
        count(seed, "seed", least=0),
        warm_start,
        count(warm_steps, "warm_steps") if warm_start else 0,
        count(ALGORITHMS[algorithm][1] if num_envs is None else num_envs, "num_envs"),
        count(eval_levels, "eval_levels"),
        dict(hyperparameters or {}),
    )
    gaps = [
        -(-total // _EVALUATIONS) if eval_every is None else count(eval_every, "eval_every")
        for total in (settings.warm_steps, settings.steps)
    ]
    scenario = load(problem)
    scenario.problem.require_prior("training")
    options = DEFAULTS | {"gamma": 0.9, "keep_best": True} | options
    width = History(scenario.problem, **split(options)[0]).space.shape[0]
    if width > MAX_FEATURES:
        raise ValueError(f"too large to train on: a history has {width:,} numbers, and the limit is {MAX_FEATURES:,}")
    require_extra()
    from teaching_agents.rl.run import Run

    name = os.fspath(problem) if isinstance(problem, str | os.PathLike) else repr(scenario.problem)
    folder = None if directory is None else Path(directory)
    run = Run(name, Scenario(scenario.problem, learner=scenario.learner), settings, options, folder, resume)
    return run.train(*gaps, threads=count(threads, "threads"), progress=progress, on_evaluation=on_evaluation)

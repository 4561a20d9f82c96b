"""One run of training: the warm start, then RL, with evaluations and checkpoints on the way."""

import inspect
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from teaching_agents.principals.bayesian import Bayesian
from teaching_agents.rl import warm_start
from teaching_agents.rl.algorithms import build_model, model_state, restore_model
from teaching_agents.rl.archive import read_archive, write_archive
from teaching_agents.rl.curve import write_curve
from teaching_agents.rl.envs import make_vector_env
from teaching_agents.rl.evaluation import Evaluation, Exam
from teaching_agents.rl.export import read_model
from teaching_agents.rl.fingerprint import digest
from teaching_agents.rl.teacher import TEACHER_FILE, Teacher, plain
from teaching_agents.rl.training import Settings
from teaching_agents.rl.vec_env import SB3VecEnv
from teaching_gym import Scenario
from teaching_gym.envs.episodes import Episodes
from teaching_gym.seeding import Stream, generator

CHECKPOINT_FILE = "checkpoint.npz"


class Run:
    """A model, and the best teacher that it has been so far. The arguments are as `train` checked them."""

    def __init__(
        self,
        name: str,
        scenario: Scenario,
        settings: Settings,
        options: dict[str, Any],
        folder: Path | None,
        resume: bool,
    ) -> None:
        self._started = time.process_time()
        self.scenario, self.settings, self.options, self.folder = scenario, settings, options, folder
        if folder and not resume and any((folder / file).exists() for file in (TEACHER_FILE, CHECKPOINT_FILE)):
            raise ValueError(f"{folder} already holds a run: resume it, or choose another folder")
        if folder and resume and not (folder / CHECKPOINT_FILE).exists():
            raise ValueError(f"{folder} holds no {CHECKPOINT_FILE} to resume from")
        env = make_vector_env(settings.num_envs, scenario, **options)
        self.model = build_model(
            settings.algorithm,
            SB3VecEnv(env),
            gamma=options["gamma"],
            seed=settings.seed % 2**32,
            warm=settings.warm_start is not None,
            overrides=settings.hyperparameters,
        )
        levels = range(env.recipe.levels.start, env.recipe.levels.stop + settings.eval_levels)
        blank = Teacher.of(read_model(self.model, None)[0], [replace(env.recipe, levels=levels)], vars(settings))
        self.best, self.warmed = replace(blank, problem=name), 0
        prior = scenario.problem.require_prior("training")
        self._learners = plain(
            {"prior": digest(*prior.moments, *prior.support), "simulated learner": env.unwrapped.episodes.learner}
        )
        if folder and resume:
            self._resume(folder / CHECKPOINT_FILE)
        self._exam = Exam(scenario, levels[-settings.eval_levels :], options)
        if folder:
            self.best.content()  # a teacher that cannot be saved is refused now, not after training
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def steps(self) -> int:
        """The rounds trained on so far."""
        return self.warmed + self.model.num_timesteps

    def train(
        self,
        warm_gap: int,
        gap: int,
        *,
        threads: int,
        progress: bool,
        on_evaluation: Callable[[Evaluation], None] | None,
    ) -> Teacher:
        """Train to the end, evaluating every `warm_gap` rounds of the warm start and every `gap` rounds of RL."""
        outputs: list[Any] = [TensorBoardOutputFormat(str(self.folder / "tensorboard"))] if self.folder else []
        self.model.set_logger(Logger(None, outputs))
        console, before = Console(stderr=True), torch.get_num_threads()
        bar = Progress(
            console=console, transient=True, disable=not (progress and console.is_terminal), redirect_stdout=False
        )
        task = bar.add_task("training", total=self.settings.warm_steps + self.settings.steps)

        def tick(every: int) -> None:
            bar.update(task, completed=self.steps)
            if self.steps >= (self.best.curve[-1].steps if self.best.curve else 0) + every:
                point = self._evaluate()
                if on_evaluation is not None:
                    on_evaluation(point)

        torch.set_num_threads(threads)
        try:
            with bar:
                self._warm_up(partial(tick, warm_gap))
                tick(1)
                self._reinforce(partial(tick, gap))
                tick(1)
        except KeyboardInterrupt:
            self._evaluate()
            warnings.warn(f"interrupted after {self.steps:,} steps; keeping the best teacher so far", stacklevel=3)
        finally:
            torch.set_num_threads(before)
            self.model.logger.close()
        if self.folder:
            write_curve(self.folder, self.best.curve, picture=True)
        return self.best

    def _rng(self) -> np.random.Generator:
        """Return a generator that a resumed run does not repeat."""
        return generator(self.settings.seed, Stream.PRINCIPAL, self.steps)

    def _warm_up(self, tick: Callable[[], None]) -> None:
        method, steps = self.settings.warm_start, range(self.warmed, self.settings.warm_steps)
        if not steps:
            return
        imitate = partial(warm_start.imitate, Bayesian if method == "bayesian" else method)
        learn: Callable[..., Any] = warm_start.follow_gradients if method == "gradient" else imitate
        for done in learn(warm_start.Student(self.model.policy), self.scenario, self.options, steps, self._rng()):
            self.warmed = done
            tick()

    def _reinforce(self, tick: Callable[[], None]) -> None:
        left = self.settings.steps - self.model.num_timesteps
        if left > 0:
            self.model.env.seed(int(self._rng().integers(2**62)))  # far from the seeds that a user tests with
            logged = 1000 if self.settings.algorithm == "sac" else 1  # SAC counts episodes, and PPO rollouts
            self.model.learn(left, _BeforeRollouts(tick), log_interval=logged, reset_num_timesteps=False)

    def _evaluate(self) -> Evaluation:
        actor = read_model(self.model, None)[0]
        point = self._exam.run(actor, self.steps, time.process_time() - self._started)
        teacher = replace(self.best, curve=[*self.best.curve, point])
        self.best = replace(teacher, actor=actor) if teacher.evaluation is point else teacher
        if self.folder:
            state = {"model": model_state(self.model), "warmed": self.warmed, "best": self.best.content()}
            write_archive(self.folder / CHECKPOINT_FILE, "checkpoint", state | {"learners": self._learners})
            self.best.save(self.folder / TEACHER_FILE)
            write_curve(self.folder, self.best.curve)
            for key in ("taught", "rounds", "score"):
                self.model.logger.output_formats[0].writer.add_scalar(f"eval/{key}", getattr(point, key), point.steps)
        return point

    def _resume(self, path: Path) -> None:
        state, now = read_archive(path, "checkpoint"), self.best
        before = Teacher.from_content(state["best"])
        before.check_fit(self.scenario.problem)
        defaults = {key: each.default for key, each in inspect.signature(Episodes).parameters.items()}
        old = defaults | before.options | before.training | state["learners"]
        new = defaults | now.options | now.training | self._learners
        for key in sorted((old.keys() | new.keys()) - {"steps", "learner"}):
            if old.get(key) != new.get(key):
                raise ValueError(f"cannot resume: the run has {key} = {old.get(key)!r}, not {new.get(key)!r}")
        restore_model(self.model, state["model"])
        self.best, self.warmed = replace(before, training=now.training), state["warmed"]
        self._started -= before.curve[-1].seconds
        before.save(path.with_name(TEACHER_FILE))  # the run may have stopped between its two files


class _BeforeRollouts(BaseCallback):
    def __init__(self, call: Callable[[], None]) -> None:
        super().__init__()
        self._call = call

    def _on_rollout_start(self) -> None:
        self._call()

    def _on_step(self) -> bool:
        return True

"""A trained teacher, its file, and the principal that it makes."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from teaching_agents.principals.base import Principal, Status
from teaching_agents.rl.archive import read_archive, write_archive
from teaching_agents.rl.envs import Recipe
from teaching_agents.rl.evaluation import Evaluation
from teaching_agents.rl.fingerprint import digest, fingerprint
from teaching_agents.rl.network import LAYERS, Actor, Network
from teaching_gym import Problem, load
from teaching_gym.checks import Floats
from teaching_gym.loading import Source
from teaching_gym.observations import frequencies
from teaching_gym.wrappers import ActionScale, History

TEACHER_FILE = "teacher.npz"


@dataclass(frozen=True, eq=False)
class Teacher:
    """A trained policy for one problem. `teacher(problem)` is a principal, so it works wherever a name does.

    Attributes:
        problem, fingerprint: a description of the problem, and a digest of each part that must stay the same.
        options: the keywords of the PolicyTeachRL-v0 that it was trained on.
        levels: the (first, stop) ranges of levels that it was trained or chosen on.
        fixed: digests of the fixed weights that it was trained on, if any.
        training: the algorithm and its settings.
        curve: the evaluations during training.
    """

    actor: Actor = field(repr=False)
    problem: str
    fingerprint: dict[str, str] = field(repr=False)
    options: dict[str, Any]
    levels: list[tuple[int, int]]
    fixed: list[str] = field(repr=False)
    training: dict[str, Any]
    curve: list[Evaluation] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, actor: Actor, recipes: list[Recipe], training: dict[str, Any]) -> "Teacher":
        """Return the teacher of an actor that was trained on envs with these `recipes`."""
        problem, options = recipes[0].problem, recipes[0].options
        levels = sorted({(each.levels.start, each.levels.stop) for each in recipes if each.levels})
        fixed = sorted({digest(each.weights) for each in recipes if each.weights is not None})
        options = plain({key: value for key, value in options.items() if key != "weights"})
        return cls(actor, repr(problem), fingerprint(problem), options, levels, fixed, plain(training))

    @classmethod
    def from_model(cls, model: Any, env: Any = None) -> "Teacher":
        """Return the teacher of a Stable-Baselines3 model that was trained on PolicyTeachRL-v0.

        `env` is that env, for a model that no longer holds it, as after `PPO.load`.
        """
        from teaching_agents.rl.export import read_model

        actor, recipes = read_model(model, env)
        teacher = cls.of(actor, recipes, {"algorithm": type(model).__name__, "steps": model.num_timesteps})
        problem = recipes[0].problem
        if (model.observation_space, model.action_space) != (
            teacher.history(problem).space,
            ActionScale(problem.incentives).space,
        ):
            raise ValueError("the model's observations or actions are not those of this PolicyTeachRL-v0")
        return teacher

    def __call__(self, problem: Problem, *, seed: int | None = None) -> "Trained":
        return Trained(problem, self, seed=seed)

    @property
    def evaluation(self) -> Evaluation | None:
        """The point of `curve` at which this teacher was taken: the latest of the best."""
        return max(reversed(self.curve), key=lambda point: point.score, default=None)

    def history(self, problem: Problem) -> History:
        """Return an empty history, as the actor reads it."""
        return History(problem, depth=self.options["depth"], rounds=self.options["rounds"])

    def check_fit(self, problem: Problem) -> None:
        """Refuse a problem that is not the teacher's own. The prior and the kind of learner may differ."""
        differences = [part for part, found in fingerprint(problem).items() if found != self.fingerprint[part]]
        if differences:
            raise ValueError(
                f"this teacher was trained for {self.problem}, and this problem differs in its "
                f"{', '.join(differences)}; train a teacher for it"
            )

    def check_benchmark(self, problem: Source, levels: Iterable[int]) -> None:
        """Refuse a benchmark on another problem, or on learners that the teacher has met."""
        scenario = load(problem)
        self.check_fit(scenario.problem)
        unseen = scenario.weights is not None and digest(scenario.weights) not in self.fixed
        if self.fixed and not unseen:  # a bare problem does not show which learner will be met
            raise ValueError(
                "this teacher was trained on one fixed learner, so it may know the answer; train it on the prior"
            )
        for level in levels:
            for first, stop in self.levels:
                if first <= level < stop:
                    raise ValueError(
                        f"this teacher was trained on levels {first:,} to {stop - 1:,}, so level {level:,} is no test "
                        "of it; benchmark it on other levels"
                    )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the teacher to one file, which `load_teacher` reads."""
        write_archive(path, "teacher", self.content())

    def content(self) -> dict[str, Any]:
        """Return the teacher as JSON's types and arrays."""
        if not isinstance(self.actor, Network):
            raise ValueError(
                f"this teacher has layers of its own, and a file holds only LSTM, {', '.join(LAYERS)}. "
                "Keep the model with model.save, and call Teacher.from_model again after loading it"
            )
        content = {each.name: getattr(self, each.name) for each in fields(self)}
        return content | {"actor": self.actor.layers, "curve": [asdict(point) for point in self.curve]}

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Teacher":
        """Undo `content`."""
        parts: dict[str, Any] = {
            "actor": Network([(name, arrays) for name, arrays in content["actor"]]),
            "levels": [(first, stop) for first, stop in content["levels"]],
            "curve": [Evaluation(**point) for point in content["curve"]],
        }
        return cls(**content | parts)


class Trained(Principal):
    """Offers what a `Teacher` does, and stops after the rounds that it was trained for. It proves nothing."""

    def __init__(self, problem: Problem, teacher: Teacher, *, seed: int | None = None) -> None:
        super().__init__(problem, seed=seed)
        teacher.check_fit(problem)
        self._actor, self._record, self._scale = (
            teacher.actor,
            teacher.history(problem),
            ActionScale(problem.incentives),
        )
        self._read, self._actions, self._memory = 0, np.zeros((1, problem.incentives.size)), None

    def decide(self) -> Floats | Status:
        if len(self.history) > self._record.rounds:
            return Status.STOPPED
        for evidence in self.history[self._read :]:
            seen = frequencies(self.problem.mdp, evidence.observation)[None], evidence.incentive[None]
            if self._read:
                self._record.add(*seen)
            else:
                self._record.begin(np.ones(1, bool), *seen)
            self._actions, self._memory = self._actor(self._record.features(), self._memory)
            self._read += 1
        return self._scale.incentive(self._actions[0])


def load_teacher(path: str | os.PathLike[str]) -> Teacher:
    """Read a teacher's file, or the best teacher of a training folder. No code in the file is run."""
    file = Path(path) / TEACHER_FILE if Path(path).is_dir() else Path(path)
    try:
        return Teacher.from_content(read_archive(file, "teacher"))
    except (KeyError, TypeError) as error:
        raise ValueError(f"{file} is damaged: {error!r}") from None


def plain(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` in JSON's types. Other values become their names, which are for people to read."""

    def describe(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return re.sub(r" at 0x\w+", "", repr(value))  # an address would differ in a resumed run

    return json.loads(json.dumps(settings, default=describe))

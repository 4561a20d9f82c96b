"""What a benchmark runs on."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from teaching_gym import Scenario, load
from teaching_gym.checks import count
from teaching_gym.domains import DOMAINS
from teaching_gym.loading import Source

_SEED = "{seed}"


@dataclass(frozen=True)
class Case:
    """A problem, and the terms on which it is played.

    Attributes:
        problem: a name, a path, a `Problem` or a `Scenario`. In a built-in name, `{seed}` stands for the episode's
            seed, which gives each episode a problem of its own.
        env: keywords of `PolicyTeach-v0`, such as `learner`, `observe`, `min_cost` and `draw`.
        max_rounds: an episode that needs more is unfinished.
        family: the leaderboard has a part for each.
        name: in all output; by default the problem's.
        max_seeds: a slow case is played on so many of the seeds only.
        skip: built-in principals that sit this case out.
    """

    problem: Source
    env: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    max_rounds: int = 100
    family: str = ""
    name: str = ""
    max_seeds: int | None = None
    skip: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_rounds", count(self.max_rounds, "max_rounds"))
        if self.max_seeds is not None:
            count(self.max_seeds, "max_seeds")
        if not self.name and isinstance(self.problem, str | os.PathLike):
            object.__setattr__(self, "name", os.fspath(self.problem))

    @property
    def is_built_in(self) -> bool:
        """Whether the problem is one of ours, which its name describes in full."""
        return isinstance(self.problem, str) and self.problem.partition(":")[0] in DOMAINS

    @property
    def varies(self) -> bool:
        """Whether each seed has a problem of its own."""
        return self.is_built_in and _SEED in str(self.problem)

    def scenario(self, seed: int) -> Scenario:
        """Return the scenario of the episode with this seed."""
        return load(str(self.problem).replace(_SEED, str(seed)) if self.varies else self.problem)


@dataclass(frozen=True, kw_only=True)
class Suite:
    """Cases whose results can be compared between papers, with the `principals` and `seeds` that it runs by default."""

    name: str
    version: int
    description: str
    cases: tuple[Case, ...]
    principals: tuple[str, ...]
    seeds: int


def check_labels(argument: str, labels: list[str], remedy: str) -> None:
    """Refuse no labels, and one that comes twice. `remedy` is how users give others."""
    if not labels:
        raise ValueError(f"{argument}: give at least one")
    label, times = Counter(labels).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{argument}: {label!r} is given twice; in Python, {remedy} tells them apart")

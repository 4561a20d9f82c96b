"""Turns whatever names a problem into a scenario."""

import os
from typing import Any, TypeAlias

from teaching_gym.domains import build
from teaching_gym.problem import Problem, Scenario

Source: TypeAlias = str | os.PathLike[str] | Problem | Scenario


def load(source: Source, **options: Any) -> Scenario:
    """Return the scenario of a built-in name, a problem file or a `Problem`. `options` are for generated problems."""
    if isinstance(source, Scenario):
        return source
    if isinstance(source, Problem):
        return Scenario(source, learner=source.learner or "optimal")
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"problem must be a name, a path, a tg.Problem or a tg.Scenario, not {type(source).__name__}")
    return build(str(source), **options)

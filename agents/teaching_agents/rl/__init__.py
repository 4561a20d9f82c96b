"""Teachers trained by reinforcement learning. Only training needs the `rl` extra; a saved teacher runs on numpy."""

from typing import Any

from teaching_agents.rl.evaluation import Evaluation
from teaching_agents.rl.extra import require_extra
from teaching_agents.rl.teacher import Teacher, load_teacher
from teaching_agents.rl.training import train

__all__ = ["Evaluation", "Teacher", "load_teacher", "train"]


def __getattr__(name: str) -> Any:
    if name != "SB3VecEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra()
    from teaching_agents.rl.vec_env import SB3VecEnv

    return SB3VecEnv

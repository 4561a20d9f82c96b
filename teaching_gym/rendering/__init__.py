"""Pictures of a round, as text and with matplotlib."""

from typing import Any

from teaching_gym.checks import Floats, Ints
from teaching_gym.problem import Problem

RENDER_MODES = ("ansi", "rgb_array", "human")


class Renderer:
    def __init__(self, problem: Problem, mode: str) -> None:
        self.problem, self.mode = problem, mode

    def render(self, incentive: Floats, policy: Ints, round_number: int) -> Any:
        raise NotImplementedError

    def close(self) -> None:
        pass

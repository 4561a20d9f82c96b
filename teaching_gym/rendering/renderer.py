"""The envs' three render modes."""

from typing import Any

import numpy as np

from teaching_gym.checks import Floats, Ints
from teaching_gym.names import unknown
from teaching_gym.problem import Problem
from teaching_gym.rendering.frames import Frame
from teaching_gym.rendering.text import as_text

RENDER_MODES = ("ansi", "rgb_array", "human")
_PAUSE = 0.5  # seconds for which a window shows a round: the envs' `render_fps` is 2


class Renderer:
    """Gives text for "ansi" and a (480, 640, 3) image for "rgb_array".

    "human" opens a window or, where there is no display, prints the text.
    """

    def __init__(self, problem: Problem, mode: str) -> None:
        if mode not in RENDER_MODES:
            raise unknown("render_mode", mode, RENDER_MODES)
        self.problem, self.mode = problem, mode
        self._window: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}

    def render(self, incentive: Floats, policy: Ints, round_number: int) -> Any:
        """Show what the learner did under `incentive`."""
        frame, title = Frame.of(self.problem, incentive, policy), f"Round {round_number}"
        if self.mode == "ansi":
            return as_text(frame, title)
        from teaching_gym.rendering import figures

        if self.mode == "rgb_array":
            canvas = figures.draw_round(figures.blank(*figures.ROUND_INCHES), frame, title).canvas
            canvas.draw()
            return np.asarray(canvas.buffer_rgba())[:, :, :3].copy()  # type: ignore[attr-defined]
        from matplotlib import pyplot

        if self._window is None or not pyplot.fignum_exists(self._window.number):
            self._window = pyplot.figure(figsize=figures.ROUND_INCHES)
        if self._window.canvas.required_interactive_framework is None:
            print(as_text(frame, title))
        else:
            figures.draw_round(self._window, frame, title).show()
            self._window.canvas.draw_idle()
            self._window.canvas.start_event_loop(_PAUSE)
        return None

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            from matplotlib import pyplot

            pyplot.close(self._window)
            self._window = None

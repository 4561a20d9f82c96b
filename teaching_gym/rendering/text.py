"""A round as text with ANSI colours. It can also be read without them."""

import math

import numpy as np

from teaching_gym.checks import Ints
from teaching_gym.rendering.frames import Frame

_ARROWS = ("↖↑↗", "←·→", "↙↓↘")
_PAID, _FINED = (195, 153, 117, 75), (230, 223, 216, 209)  # xterm's colours, pale to strong
_ROOMY, _WIDEST = 12, 60  # columns of a grid that shows its amounts, and of one that is drawn at all
_LISTED = 30


def as_text(frame: Frame, title: str) -> str:
    """Return a grid of arrows or, for other and very large MDPs, a list of states."""
    cells = frame.cells
    lines = _listing(frame) if cells is None or cells.max() >= _WIDEST else _grid(frame, cells)
    return "\n".join([f"{title}: {frame.caption}", *lines, ""])


def _grid(frame: Frame, cells: Ints) -> list[str]:
    height, width = cells.max(axis=0) + 1
    roomy = width <= _ROOMY
    room = max(6, *(len(_label(frame, state)) for state in range(len(cells))))
    rows = [["░" * (room + 3 if roomy else 2)] * width for _ in range(height)]
    for state, ((row, column), (down, right)) in enumerate(zip(cells, frame.moves, strict=True)):
        text = "■" if frame.mdp.terminal[state] else _ARROWS[down + 1][right + 1]
        text += "!" if frame.wrong[state] else " "
        rows[row][column] = _paint(frame, state, f" {text}{_label(frame, state):<{room}}" if roomy else text)
    return [*map("".join, rows), "! wrong   · stays   ■ end   colour: incentive"]


def _listing(frame: Frame) -> list[str]:
    states = frame.notable(_LISTED)
    rows = [(frame.name(state), frame.action(state), _label(frame, state)) for state in states]
    first, second, third = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [
        _paint(
            frame, state, f"{'!' if frame.wrong[state] else ' '} {name:<{first}} → {action:<{second}} {amount:>{third}}"
        )
        + f" {frame.advice(state)}".rstrip()
        for state, (name, action, amount) in zip(states, rows, strict=True)
    ]
    if left := frame.mdp.n_states - len(states):
        lines.append(f"  and {left} more states, {frame.wrong.sum() - frame.wrong[states].sum()} of them wrong")
    return lines


def _label(frame: Frame, state: int) -> str:
    """Return the amount or, where amounts are too long, up to three signs for its size."""
    if frame.labelled:
        return frame.amount(state)
    share = frame.amounts[state] / np.abs(frame.amounts).max()
    return "+-"[int(share < 0)] * math.ceil(3 * abs(share)) if abs(share) > 1e-3 else ""


def _paint(frame: Frame, state: int, text: str) -> str:
    codes = []
    if _label(frame, state):
        share = frame.amounts[state] / np.abs(frame.amounts).max()
        codes.append(f"38;5;16;48;5;{(_PAID if share > 0 else _FINED)[min(int(4 * abs(share)), 3)]}")
    if frame.wrong[state]:
        codes.append("1;31")
    return f"\x1b[{';'.join(codes)}m{text}\x1b[0m" if codes else text

"""Draws one round on matplotlib axes."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import FancyArrowPatch

from teaching_gym.checks import Ints
from teaching_gym.rendering.frames import Frame

RED, INK, GREY = "#d1242f", "#1f2328", "#9aa1a9"
_WALL, _PLAIN, _PAID, _FINED = "#57606a", "#f6f8fa", "#4ba3e3", "#f0a04b"
_LISTED = 20  # states of an MDP that is shown whole, as a list
_LABELLED, ARROWED = 12, 60  # the longest side of a grid that shows its amounts, and its arrows
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def colours(frames: list[Frame]) -> ScalarMappable:
    """Return one scale for the amounts of all `frames`."""
    top = max(np.abs(frame.amounts).max() for frame in frames) or 1.0
    fines = any((frame.amounts < 0).any() for frame in frames)
    shades = LinearSegmentedColormap.from_list("incentive", [_FINED] * fines + [_PLAIN, _PAID], 255)
    return ScalarMappable(Normalize(-top if fines else 0, top), shades.with_extremes(bad=_WALL))


def draw(axes: Axes, frame: Frame, scale: ScalarMappable) -> None:
    """Draw a grid as it lies, another small MDP as a list with arrows, and a large one as a mosaic beside a list."""
    axes.set_axis_off()
    size = frame.mdp.n_states
    if (cells := frame.cells) is not None and cells.max() < ARROWED:
        _arrows(axes, frame, cells, _tiles(axes, frame, cells, scale))
    elif size <= _LISTED:
        _arcs(axes, frame)
        _listing(axes, frame, np.arange(size), scale, 0.2)
    else:
        left, right = axes.inset_axes((0, 0, 0.42, 0.94)), axes.inset_axes((0.45, 0, 0.55, 0.94))
        by_rows = np.column_stack(np.divmod(np.arange(size), math.ceil(math.sqrt(size / 1.6))))
        _tiles(left, frame, by_rows if cells is None else cells, scale)
        _listing(right, frame, frame.notable(_LISTED - 4), scale, 0.03)
        for part, title in ((left, f"all {size:,} states"), (right, "wrong and best-paid states")):
            part.set_axis_off()
            part.set_title(title, fontsize=8, color=_WALL)


def _points(axes: Axes) -> tuple[float, float]:
    """Return the width and height that the axes may fill."""
    box = axes.get_position(original=True).transformed(axes.figure.transSubfigure)
    return box.width * 72 / axes.figure.dpi, box.height * 72 / axes.figure.dpi


def _tiles(axes: Axes, frame: Frame, cells: Ints, scale: ScalarMappable) -> float:
    """Colour a square for each state, outline the wrong ones, and return a square's side in points."""
    shape = cells.max(axis=0) + 1
    image = np.full(shape, np.nan)
    image[tuple(cells.T)] = frame.amounts
    shades = scale.cmap if frame.cells is not None else scale.cmap.with_extremes(bad="white")
    axes.imshow(image, cmap=shades, norm=Normalize(*scale.get_clim()), interpolation="nearest")
    side = min(np.divide(_points(axes), shape[::-1]))
    if shape.max() <= ARROWED:
        squares: Any = cells[:, None, ::-1] + 0.5 * _CORNERS
        axes.add_collection(PolyCollection(squares, facecolors="none", edgecolors="#d0d7de", linewidths=0.5))
        marks: dict[str, Any] = {"facecolors": "none", "edgecolors": RED, "linewidths": min(1.8, side / 10)}
    else:
        marks = {"facecolors": RED, "linewidths": 0}
    squares = cells[frame.wrong, None, ::-1] + (0.45 if shape.max() <= ARROWED else 0.3) * _CORNERS
    axes.add_collection(PolyCollection(squares, **marks))
    return side


def _arrows(axes: Axes, frame: Frame, cells: Ints, side: float) -> None:
    """Arrows are dark where the learner goes, and grey elsewhere."""
    (rows, columns), moves, ends = cells.T, frame.moves, frame.mdp.terminal
    inks = np.where(frame.wrong, RED, np.where(frame.reached, INK, GREY))
    goes = moves.any(axis=1) & ~ends
    if goes.any():
        shrink, width = (2.7, 0.05) if cells.max() < _LABELLED else (1.4, 0.1)
        axes.quiver(
            columns[goes], rows[goes], moves[goes, 1], moves[goes, 0], color=inks[goes].tolist(), pivot="middle",
            angles="xy", scale_units="xy", scale=shrink, units="xy", width=width, headlength=4, headwidth=4,
        )  # fmt: skip
    for marker, which in (("o", ~goes & ~ends), ("s", ends)):
        axes.scatter(columns[which], rows[which], (side / 6) ** 2, inks[which].tolist(), marker=marker)
    if cells.max() < _LABELLED:
        style: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
        for state, (row, column) in enumerate(cells):
            name = "" if frame.name(state).endswith(str(state)) else frame.name(state)  # a number adds nothing here
            for text, offset, ink in ((frame.amount(state), 0.33, INK), (name, -0.32, _WALL)):
                if text:
                    size = min(10, side / 4.8, 1.35 * side / len(text))
                    axes.text(column, row + offset, text, color=ink, fontsize=size, **style)


def _listing(axes: Axes, frame: Frame, states: Ints, scale: ScalarMappable, left: float) -> None:
    """Give each state a row: a dot in the incentive's colour, its name, the amount, the action and what is wanted."""
    rows = [(frame.name(s), frame.amount(s), f"→ {frame.action(s)}", frame.advice(s)) for s in states]
    widths = np.array([max(map(len, column)) + 2 for column in zip(*rows, strict=True)])
    width, height = _points(axes)
    room = (0.96 - left) * width
    size = min(11, 0.65 * height / len(rows), room / (0.63 * widths.sum()))
    starts = left + 0.04 + (widths.cumsum() - widths) * 0.63 * size / width
    edges = np.where(frame.wrong[states], RED, np.where(frame.reached[states], INK, GREY)).tolist()
    axes.scatter(
        np.full(len(rows), left), range(len(rows)), (1.2 * size) ** 2, scale.to_rgba(frame.amounts[states]),
        edgecolors=edges, zorder=3,
    )  # fmt: skip
    for y, (state, row) in enumerate(zip(states, rows, strict=True)):
        for column, (x, text) in enumerate(zip(starts, row, strict=True)):
            ink = RED if frame.wrong[state] and column > 1 else INK
            axes.text(x, y, text, va="center", fontsize=size, color=ink, family="monospace", parse_math=False)
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))


def _arcs(axes: Axes, frame: Frame) -> None:
    """Join each row of a listing to the two likeliest states to which its action leads."""
    mdp, (width, height) = frame.mdp, _points(axes)
    for state, chances in enumerate(mdp.matrix[mdp.pairs(frame.policy)].toarray()):
        for after in np.argsort(-chances, kind="stable")[:2]:
            ink = RED if frame.wrong[state] else INK if frame.reached[state] else GREY
            if chances[after] and after == state:
                axes.text(0.18, state, "↻", ha="right", va="center", color=ink)
            elif chances[after]:
                span = (after - state) / mdp.n_states
                bend = 0.38 * width * math.sqrt(abs(span)) / (span * height)
                style: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "shrinkA": 7, "shrinkB": 7}
                arc = FancyArrowPatch((0.2, state), (0.2, after), connectionstyle=f"arc3,rad={bend}", **style)
                arc.set(color=ink, linewidth=0.4 + chances[after])
                axes.add_patch(arc)

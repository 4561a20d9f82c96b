"""The plots, and the HTML report: one file that loads nothing and runs no script."""

import base64
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from teaching_agents.benchmarking.episodes import Episode
from teaching_agents.benchmarking.settings import Settings
from teaching_agents.benchmarking.tables import Table
from teaching_gym.checks import Floats
from teaching_gym.rendering import figures

Curves = Mapping[str, Mapping[str, Mapping[str, Floats | None]]]
_MOST_FAULTS = 200
_LABELS = {"taught": "share taught", "regret": "mean regret"}


def picture(curves: Curves, principals: Sequence[str], kind: str) -> bytes:
    """Return a file with the share taught against rounds in each case and, for value goals, the regret."""
    plots = [
        (case, measure, lines)
        for case, by_principal in curves.items()
        for measure in _LABELS
        if (lines := {label: curve for label, both in by_principal.items() if (curve := both[measure]) is not None})
    ]
    columns = max(1, min(3, len(plots)))
    rows = max(1, -(-len(plots) // columns))
    figure = figures.blank(max(6.4, 4.2 * columns), 3.1 * rows + 0.6)
    figure.set_layout_engine("constrained")
    styles: dict[str, dict[str, Any]] = {
        label: {"color": f"C{index % 10}", "linestyle": ("-", "--", "-.", ":")[index % 4]}
        for index, label in enumerate(principals)
    }
    for index, (case, measure, lines) in enumerate(plots, 1):
        axes = figure.add_subplot(rows, columns, index)
        for label, curve in lines.items():
            axes.step(range(len(curve)), curve, where="post", **styles[label])
        axes.set_title(case, fontsize=min(10, 440 / len(case)), parse_math=False)
        axes.set(xlabel="rounds", ylabel=_LABELS[measure])
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.spines[["top", "right"]].set_visible(False)
        if measure == "taught":
            axes.set_ylim(-0.03, 1.03)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure, styles)
    return figures.encode(figure, kind)


def page(caption: str, tables: Sequence[Table], curves: Curves, rows: Sequence[Episode], settings: Settings) -> str:
    """Return the report."""
    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    faults = [episode for episode in rows if episode.error is not None or episode.wrong]
    return jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        caption=caption,
        tables=tables,
        plot=base64.b64encode(picture(curves, list(settings["principals"]), "svg")).decode(),
        faults=faults[:_MOST_FAULTS],
        more_faults=max(0, len(faults) - _MOST_FAULTS),
        settings=json.dumps(settings | {"seeds": _spans(settings["seeds"])}, indent=2, ensure_ascii=False),
    )


def _legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    columns = max(1, int(figure.get_figwidth() / (0.7 + 0.09 * max(map(len, styles)))))
    lines = [Line2D([], [], **style) for style in styles.values()]
    legend = figure.legend(lines, ["-"] * len(lines), loc="outside lower center", ncols=columns, frameon=False)
    for text, label in zip(legend.get_texts(), styles, strict=True):  # as a label, "_x" would be left out
        text.set(text=label, parse_math=False)


def _spans(seeds: list[int]) -> str:
    if len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1:
        return f"{seeds[0]} to {seeds[-1]}"
    return ", ".join(map(str, seeds))

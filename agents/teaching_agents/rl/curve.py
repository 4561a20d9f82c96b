"""Writes the learning curve as a table and as a picture."""

import csv
import io
from dataclasses import astuple, fields
from pathlib import Path

from teaching_agents.rl.evaluation import Evaluation
from teaching_gym.io.atomic import write_atomically


def write_curve(folder: Path, curve: list[Evaluation], *, picture: bool = False) -> None:
    """Write curve.csv, and curve.png if a `picture` is wanted."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([[each.name for each in fields(Evaluation)], *map(astuple, curve)])
    write_atomically(folder / "curve.csv", text.getvalue())
    if not picture:
        return
    from matplotlib.figure import Figure

    labels = {"taught": "share taught", "rounds": "mean rounds"} if curve[0].value is None else {"value": "best value"}
    figure, image = Figure((4.5 * len(labels), 3.2), layout="constrained"), io.BytesIO()
    for axes, (name, label) in zip(figure.subplots(1, len(labels), squeeze=False)[0], labels.items(), strict=True):
        axes.plot([point.steps for point in curve], [getattr(point, name) for point in curve], marker=".")
        axes.set(xlabel="steps", ylabel=f"{label}, on unseen levels")
    figure.savefig(image, format="png", dpi=120)
    write_atomically(folder / "curve.png", image.getvalue())

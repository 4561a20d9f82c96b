"""Summaries as tables of text, and those as plain text, Markdown and LaTeX. Names stay text in each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from teaching_agents.benchmarking.statistics import Comparison, Estimate, Summary

_NAMES = 2  # the leading columns, which hold names and are set to the left
_PAGE = 42  # rows of a LaTeX table
_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # after \\, a bracket or a star would be its argument
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "≥": r"$\geq$",
    "−": "$-$",
}


@dataclass(frozen=True)
class Table:
    """Cells of text under a `header`, with a `note` on how to read them."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str

    def text(self) -> str:
        """Return it in aligned columns. To save width, the first column becomes headings."""
        header = [_one_line(cell) for cell in self.header[1:]]
        rows = [(_one_line(group), [f"  {_one_line(name)}", *cells]) for group, name, *cells in self.rows]
        widths = [max(map(len, column)) for column in zip(header, *(row for _, row in rows), strict=True)]

        def aligned(row: list[str]) -> str:
            return "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()

        lines = [self.title, aligned(header), "-" * len(aligned(header))]
        for group, members in groupby(rows, lambda member: member[0]):
            lines += [group, *(aligned(row) for _, row in members)]
        return "\n".join([*lines, self.note]).rstrip()

    def markdown(self) -> str:
        """Return it as a GitHub table."""
        header, *rows = ([markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        rule = ["---"] * _NAMES + ["---:"] * (len(header) - _NAMES)
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([f"## {markdown_text(self.title)}", "", *lines, "", markdown_text(self.note)]).rstrip()

    def latex(self) -> str:
        """Return it as tables of a page each, which need the packages booktabs and graphicx."""
        header, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in (self.header, *self.rows))
        lines = []
        for first in range(0, len(rows), _PAGE):
            caption = f"{self.title}, continued." if first else f"{self.title}. {self.note}".strip()
            lines += [
                r"\begin{table}",
                rf"\centering\caption{{{_latex_text(caption)}}}",
                r"\resizebox{\linewidth}{!}{%",
                rf"\begin{{tabular}}{{{'l' * _NAMES}{'r' * (len(self.header) - _NAMES)}}}",
                *(r"\toprule", header, r"\midrule", *rows[first : first + _PAGE], r"\bottomrule"),
                r"\end{tabular}}",
                r"\end{table}",
            ]
        return "\n".join(lines)


def markdown_text(text: str) -> str:
    """Return Markdown that shows `text` as typed."""
    text = re.sub(r"[\\`*_|$~#!]|\](?=[(\[:])", lambda match: "\\" + match[0], _one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def summary_table(title: str, group: str, summaries: Sequence[Summary]) -> Table:
    """Tabulate summaries. `group` heads the first column."""
    columns: dict[str, Callable[[Summary], str]] = {
        group: lambda s: s.group,
        "principal": lambda s: s.principal,
        "episodes": lambda s: str(s.episodes),
        "taught": lambda s: _share(s.taught),
        "unfinished": lambda s: str(s.unfinished),
        "rounds [95%]": lambda s: ("≥ " if s.unfinished else "") + _estimate(s.rounds, ".1f"),
        "regret [95%]": lambda s: _estimate(s.regret, ".3g"),
        "cost/least": lambda s: _number(s.cost, ".2f"),
        "payments": lambda s: _number(s.payments, ".3g"),
        "loops": lambda s: str(s.looping),
        "wrong": lambda s: str(s.wrong),
        "unchecked": lambda s: str(s.unchecked or ""),
        "failed": lambda s: str(s.failed or ""),
        "ms/decision": lambda s: _number(s.seconds and 1000 * s.seconds, ".1f"),
    }
    note = "≥: an unfinished episode counts for the round limit." if any(s.unfinished for s in summaries) else ""
    return _table(title, columns, summaries, note)


def comparison_table(comparisons: Sequence[Comparison]) -> Table:
    """Tabulate comparisons with one baseline."""
    columns: dict[str, Callable[[Comparison], str]] = {
        "case": lambda c: c.group,
        "principal": lambda c: c.principal,
        "pairs": lambda c: str(c.pairs),
        "rounds [95%]": lambda c: _estimate(c.rounds, "+.1f"),
        "taught [95%]": lambda c: _estimate(c.taught, "+.0%"),
        "regret [95%]": lambda c: _estimate(c.regret, "+.3g"),
        "fewer": lambda c: str(c.wins),
        "more": lambda c: str(c.losses),
        "unfinished": lambda c: str(c.unfinished),
    }
    note = "Each principal less the baseline, on the same learners. An unfinished episode counts for the round limit."
    return _table(f"Against {comparisons[0].baseline}", columns, comparisons, note)


def _table(title: str, columns: dict[str, Callable[[Any], str]], items: Sequence[Any], note: str) -> Table:
    cells = {name: [cell(item) for item in items] for name, cell in columns.items()}
    cells = {name: column for index, (name, column) in enumerate(cells.items()) if index < _NAMES or any(column)}
    return Table(title, list(cells), [list(row) for row in zip(*cells.values(), strict=True)], note)


def _share(share: float) -> str:
    """Only all rounds to 100%, and only none to 0%."""
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value + 0.0, form)


def _estimate(value: Estimate | None, form: str) -> str:
    if value is None:
        return ""
    interval = "" if value.low is None else f" [{_number(value.low, form)}, {_number(value.high, form)}]"
    return _number(value.mean, form) + interval


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", "".join(_LATEX.get(character, character) for character in _one_line(text)))

"""The episodes of a benchmark, and what is made of them."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from teaching_agents.benchmarking import journal, statistics
from teaching_agents.benchmarking.episodes import Episode
from teaching_agents.benchmarking.settings import Settings
from teaching_agents.benchmarking.statistics import Comparison, Summary, grouped
from teaching_agents.benchmarking.tables import Table, comparison_table, markdown_text, summary_table
from teaching_gym.checks import Floats
from teaching_gym.io.atomic import write_atomically
from teaching_gym.io.tables import write_table
from teaching_gym.names import unknown

SUFFIXES = (".jsonl", ".csv", ".json", ".md", ".tex", ".html", ".png", ".svg", ".pdf")
ALL = "all"
_COUNTED = ("cases", "principals", "seeds")


@dataclass(frozen=True, repr=False)
class Results:
    """One `Episode` a row, by case, seed and principal, and the `settings` that made them. It prints as a table."""

    rows: tuple[Episode, ...]
    settings: Settings

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Results":
        """Read a .jsonl file, also of a run that has not ended."""
        settings, episodes, _ = journal.read(Path(path))
        cases, principals = list(settings["cases"]), list(settings["principals"])
        episodes.sort(key=lambda e: (cases.index(e.case), e.seed, principals.index(e.principal)))
        return cls(tuple(episodes), settings)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Episode]:
        return iter(self.rows)

    def __getitem__(self, index: int) -> Episode:
        return self.rows[index]

    def __repr__(self) -> str:
        return f"Results({len(self)} episodes: {self.caption})"

    def __str__(self) -> str:
        return summary_table(self.caption, "case", self.summary()).text()

    @property
    def caption(self) -> str:
        """What was run, in a line."""
        settings = self.settings
        counts = (f"{len(settings[key])} {key[: -1 if len(settings[key]) == 1 else None]}" for key in _COUNTED)
        return ", ".join([*([f"suite {settings['suite']}"] if settings["suite"] else []), *counts])

    def summary(self) -> list[Summary]:
        """Return a summary for each case and principal."""
        return [
            statistics.summarise(case, episodes)
            for case, rows in grouped(self.rows, lambda e: e.case).items()
            for episodes in self._by_principal(rows)
        ]

    def leaderboard(self) -> list[Summary]:
        """Rank the principals by rounds in each family, then in all, on the learners that every one of them met."""
        families = grouped(self.rows, lambda e: e.family or "other")
        return [
            summary
            for name, rows in [*(families.items() if len(families) > 1 else []), (ALL, list(self.rows))]
            for summary in sorted(
                (statistics.summarise(name, episodes) for episodes in self._by_principal(statistics.shared(rows))),
                key=lambda summary: (summary.rounds.mean, -summary.taught),
            )
        ]

    def compare(self, baseline: str | None = None) -> list[Comparison]:
        """Compare each principal with `baseline`, by default the first, in each case and then in all."""
        labels = list(self.settings["principals"])
        baseline = labels[0] if baseline is None else baseline
        if baseline not in labels:
            raise unknown("baseline", baseline, labels)
        cases = grouped(self.rows, lambda e: e.case)
        comparisons = (
            statistics.compare(name, episodes, [e for e in rows if e.principal == baseline])
            for name, rows in [*cases.items(), *([(ALL, list(self.rows))] if len(cases) > 1 else [])]
            for episodes in self._by_principal(rows)
            if episodes[0].principal != baseline
        )
        return [comparison for comparison in comparisons if comparison is not None]

    def curves(self) -> dict[str, dict[str, dict[str, Floats | None]]]:
        """Return, by case and principal, the share "taught" and the mean "regret" after 0, 1, ... rounds."""
        return {
            case: {
                rows[0].principal: {"taught": statistics.taught_curve(rows), "regret": statistics.regret_curve(rows)}
                for rows in self._by_principal(episodes)
            }
            for case, episodes in grouped(self.rows, lambda e: e.case).items()
        }

    def tables(self, baseline: str | None = None) -> list[Table]:
        """Return the summary, the comparisons if there are several principals, and the leaderboard if several cases."""
        tables = [summary_table("Results", "case", self.summary())]
        if comparisons := self.compare(baseline):
            tables.append(comparison_table(comparisons))
        if len(self.settings["cases"]) > 1 and (ranked := self.leaderboard()):
            tables.append(summary_table("Leaderboard", "family", ranked))
        return tables

    def to_dict(self, baseline: str | None = None) -> dict[str, Any]:
        """Return everything in JSON's types."""
        return journal.header(self.settings) | {
            "summary": [asdict(summary) for summary in self.summary()],
            "leaderboard": [asdict(summary) for summary in self.leaderboard()],
            "comparisons": [asdict(comparison) for comparison in self.compare(baseline)],
            "curves": json.loads(json.dumps(self.curves(), default=list)),
            "episodes": [journal.record(episode) for episode in self.rows],
        }

    def save(self, path: str | os.PathLike[str], *, baseline: str | None = None) -> None:
        """Write the format that the suffix names: one of `SUFFIXES`."""
        suffix = check_suffix(path)
        if suffix == ".csv":
            names = [field.name for field in fields(Episode) if field.name != "regrets"]
            rows = (journal.record(e) | {"loops": "; ".join(e.loops) or None} for e in self.rows)
            write_table(path, names, ([row[name] for name in names] for row in rows))
        else:
            write_atomically(path, self._encode(suffix, baseline))

    def _encode(self, suffix: str, baseline: str | None) -> str | bytes:
        if suffix == ".jsonl":
            return b"".join(map(journal.line, [journal.header(self.settings), *map(journal.record, self.rows)]))
        if suffix == ".json":
            return json.dumps(self.to_dict(baseline), indent=2, allow_nan=False) + "\n"
        if suffix == ".md":
            tables = map(Table.markdown, self.tables(baseline))
            return "\n\n".join([f"# Benchmark: {markdown_text(self.caption)}", *tables]) + "\n"
        if suffix == ".tex":
            return (
                "\n\n".join([r"% needs \usepackage{booktabs,graphicx}", *map(Table.latex, self.tables(baseline))])
                + "\n"
            )
        from teaching_agents.benchmarking import report  # loads matplotlib

        if suffix == ".html":
            return report.page(self.caption, self.tables(baseline), self.curves(), self.rows, self.settings)
        return report.picture(self.curves(), list(self.settings["principals"]), suffix[1:])

    def _by_principal(self, rows: list[Episode]) -> list[list[Episode]]:
        groups = grouped(rows, lambda e: e.principal)
        return [groups[label] for label in self.settings["principals"] if label in groups]


def check_suffix(path: str | os.PathLike[str]) -> str:
    """Return the suffix of a file that results can be saved to."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{os.fspath(path)}: the name must end in one of {', '.join(SUFFIXES)}")
    return suffix

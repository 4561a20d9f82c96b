"""Results go to stdout, and progress to stderr. Users' names are printed as typed, never as markup."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from collections.abc import Callable

ProblemArgument = Annotated[str, typer.Argument(metavar="PROBLEM", help="A built-in name or a problem file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Seeds all that is drawn.")]


def say(text: str = "") -> None:
    """Print a result."""
    typer.echo(text)


def note(text: str) -> None:
    """Print progress or a warning."""
    typer.echo(text, err=True)


def aside() -> AbstractContextManager[Any]:
    """Send to stderr what is printed within. A user's principal may print, and that is no part of the result."""
    return redirect_stdout(sys.stderr)


def print_json(result: Any) -> None:
    """Print strict JSON: arrays become lists, and infinity and NaN become null."""
    say(json.dumps(_plain(result), indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    """Print a table. No cell is ever cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(name), overflow="fold") for name in header), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    if title:
        say(title)
    console = Console()
    (console if console.is_terminal else Console(width=1000)).print(table)


@contextmanager
def progress(label: str) -> Iterator["Callable[[int, int], None]"]:
    """Show a progress bar; the callback takes how much is done and the total."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

"""The entry point."""

import importlib
import io
import sys
import warnings
from pathlib import Path

import typer

from teaching_cli.output import note

COMMANDS = ("list", "solve", "teach", "bench", "train", "infer", "campaign", "reproduce")
_UsageError = next(kind for kind in typer.BadParameter.__mro__ if kind.__name__ == "UsageError")  # not exported


def build() -> typer.Typer:
    """Return the app. Each module of `commands` has a `command`: a function, or a Typer app of sub-commands."""
    app = typer.Typer(
        help="Teach a learner a policy with limited incentives.",
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
    )
    app.callback()(lambda: None)
    for name in COMMANDS:
        command = importlib.import_module(f"teaching_cli.commands.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input exits 2, with one line that names the cause."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # for module:Class; last, so that no file there can stand in for a library
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # arrows, on a console that has none
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            code = build()(arguments or ["--help"], prog_name="policy-teach", standalone_mode=False)
    except (_UsageError, ValueError, OSError) as error:  # type: ignore[misc]
        message = getattr(error, "format_message", error.__str__)()
        is_help = type(error).__name__ == "NoArgsIsHelpError"
        note(message if is_help else f"error: {' '.join(message.splitlines())}")
        code = 2
    except typer.Abort:
        code = 1
    sys.exit(code or 0)

"""The entry point."""

import importlib
import sys

import typer

from teaching_cli.output import note

COMMANDS = ("list", "solve", "teach", "bench", "train", "infer", "campaign", "reproduce")


def build() -> typer.Typer:
    """Return the app. Each module of `commands` has a `command`: a function, or a Typer app of sub-commands."""
    app = typer.Typer(
        help="Teach a learner a policy with limited incentives.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for name in COMMANDS:
        try:
            command = importlib.import_module(f"teaching_cli.commands.{name}").command
        except ModuleNotFoundError:
            continue
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input exits 2, with one line that names the cause."""
    try:
        build()(arguments, prog_name="policy-teach")
    except (ValueError, OSError) as error:
        note(f"error: {' '.join(str(error).splitlines())}")
        sys.exit(2)

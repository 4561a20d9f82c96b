"""`policy-teach list`."""

from typing import Annotated, Any

import typer

from teaching_cli.output import JsonOption, print_json, print_table, say


def command(
    kind: Annotated[
        str | None, typer.Argument(help="problems, principals, learners or suites; all by default.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the built-in problems, principals, learners and suites."""
    from teaching_agents.benchmarking import SUITES
    from teaching_agents.registry import PRINCIPALS, resolve
    from teaching_gym.domains import DOMAINS
    from teaching_gym.learners import LEARNERS
    from teaching_gym.names import unknown

    def about(thing: Any) -> str:
        return (getattr(thing, "func", thing).__doc__ or "").partition("\n")[0].replace("`", "")

    kinds = {
        "problems": lambda: {name: about(build) for name, build in DOMAINS.items()},
        "principals": lambda: {name: about(resolve(name)) for name in PRINCIPALS},
        "learners": lambda: {name: about(build) for name, build in LEARNERS.items()},
        "suites": lambda: {name: f"Version {suite.version}. {suite.description}" for name, suite in SUITES.items()},
    }
    if kind is not None and kind not in kinds:
        raise unknown("kind", kind, kinds)
    found = {name: find() for name, find in kinds.items() if kind in (None, name)}
    if as_json:
        print_json(found)
        return
    for name, entries in found.items():
        print_table([name, ""], entries.items())
        say()

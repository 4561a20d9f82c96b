"""`policy-teach campaign`: teach a real learner, a round at a time."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from teaching_cli.options import check_outputs
from teaching_cli.output import JsonOption, ProblemArgument, SeedOption, aside, note, print_json, print_table, say

if TYPE_CHECKING:
    from teaching_agents.campaigns import Campaign

command = typer.Typer(help="Teach a real learner: make an offer, wait, and tell what it did.", no_args_is_help=True)

FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The campaign's folder.")]
_STATUS_VERSION = 1


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@command.command()
def new(
    folder: FolderArgument,
    problem: ProblemArgument,
    principal: Annotated[str, typer.Option(help="A name, module:Class or a trained teacher's path.")] = "bayesian",
    assume: Annotated[str | None, typer.Option(help="The kind of learner, such as optimal or softmax:eta=4.")] = None,
    decimals: Annotated[int | None, typer.Option(min=0, help="Round offers to so many decimals.")] = None,
    history: Annotated[Path | None, _file("What was seen in past rounds, with a round column.")] = None,
    incentives: Annotated[Path | None, _file("What was offered in those rounds.")] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Start a campaign, with its own copy of the problem."""
    from teaching_agents.campaigns import Campaign

    with aside():
        campaign = Campaign.new(
            folder,
            problem,
            principal,
            seed=seed,
            learner=assume,
            decimals=decimals,
            history=history,
            incentives=incentives,
        )
    _conclude(campaign, f"Started a campaign in {folder}.", {"folder": str(folder)}, as_json)


@command.command()
def ask(folder: FolderArgument, as_json: JsonOption = False) -> None:
    """Print and save the offer to make. It stays the same until you tell what happened."""
    campaign = _open(folder)
    with aside():
        offer = campaign.ask()
    if offer is None:
        _conclude(campaign, "There is no further offer.", {"amounts": None}, as_json)
        return
    if as_json:
        print_json({"status": "running", **asdict(offer), "path": str(offer.path)})
    else:
        _print_amounts(f"Round {offer.round}: offer", offer.amounts)
        chance = "" if offer.chance is None else f" Chance of working: {_chance(offer.chance)}."
        say(f"Cost: {offer.cost:.6g} of {campaign.problem.budget:g}.{_payments(offer.payments)}{chance}")
        say(f"Saved as {offer.path}. Tell what the learner does.")
    if _stored_status(folder) is None:
        with aside():
            campaign.status()  # the belief is at hand now, so that the next `status` need not wait for it


@command.command()
def tell(
    folder: FolderArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A policy, whole or partial; counts; or a log.")],
    incentive: Annotated[Path | None, _file("What was really offered, if not the open offer.")] = None,
    worked: Annotated[
        bool | None, typer.Option("--worked/--failed", help="Whether the target was met, if the file cannot show it.")
    ] = None,
    label: Annotated[str | None, typer.Option("--round", help="Take only the rows of this round.")] = None,
    learner: Annotated[str | None, typer.Option(help="Take only the rows of this learner.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Record it though the same was told before.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Record what the learner did."""
    campaign = _open(folder)
    with aside():
        number = campaign.tell(file, incentive=incentive, success=worked, round=label, learner=learner, again=again)
    _conclude(campaign, f"Recorded round {number}.", {"round": number}, as_json)


@command.command()
def status(
    folder: FolderArgument,
    plot: Annotated[Path | None, _file("Also draw it, as PNG, SVG or PDF.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the rounds, the best offer, what is believed of the weights, and the verdict."""
    check_outputs(plot=plot)
    report = None if plot else _stored_status(folder)
    if report is None:
        with aside():
            found = _open(folder).status()
        report = asdict(found)
        if plot:
            found.plot(plot)
            note(f"Drew {plot}.")
    if as_json:
        print_json(report)
    else:
        _print_report(report)


@command.command()
def undo(folder: FolderArgument, as_json: JsonOption = False) -> None:
    """Take back the last round told, and any offer made since. Both are kept."""
    campaign = _open(folder)
    kept = campaign.undo()
    _conclude(campaign, f"Took back the last round, and kept it in {kept}.", {"kept": str(kept)}, as_json)


def _open(folder: Path) -> "Campaign":
    from teaching_agents.campaigns import Campaign

    return Campaign(folder)


def _stored_status(folder: Path) -> dict[str, Any] | None:
    """Return the report of `Campaign.status`, if no file that it follows from has changed. This saves the imports."""
    try:
        stored = json.loads((folder / "status.json").read_bytes())
        now = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in stored["sources"]}
        return stored["report"] if stored["version"] == _STATUS_VERSION and now == stored["sources"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _conclude(campaign: "Campaign", done: str, result: dict[str, Any], as_json: bool) -> None:
    """Say what was done, and then where the campaign stands, which takes longer to work out."""
    (note if as_json else say)(done)
    with aside():
        report = asdict(campaign.status())
    if as_json:
        print_json(result | {key: report[key] for key in ("status", "verdict", "best", "budget_range")})
        return
    say(report["verdict"])
    if report["status"] != "running" and report["best"]:
        _print_best(report)


def _print_report(report: dict[str, Any]) -> None:
    if rounds := report["rounds"]:
        rows = [
            [row["round"], row["date"], row["source"] or "", f"{row['cost']:.4g}", _chance(row["chance"]), _result(row)]
            for row in rounds
        ]
        print_table(["round", "date", "file", "cost", "chance", "result"], rows)
        say()
    if report["weights"]:
        rows = [[row["name"], *(f"{row[key]:.3g}" for key in ("mean", "low", "high"))] for row in report["weights"]]
        print_table(["weight", "mean", "5%", "95%"], rows)
        say()
    if report["best"]:
        _print_best(report)
        say()
    if report["open"]:
        _print_amounts("Open offer:", report["open"]["amounts"])
        say()
    say(report["verdict"])


def _print_best(report: dict[str, Any]) -> None:
    best = report["best"]
    _print_amounts(f"Best so far, in round {best['round']}: offer", best["amounts"])
    value = "" if best["value"] is None else f" {_result(report['rounds'][best['round']]).capitalize()}."
    say(f"Cost: {best['cost']:.6g}.{_payments(best['payments'])}{value}")
    if best["loops"]:
        say(f"The learner comes back to be paid again in: {', '.join(best['loops'])}.")


def _print_amounts(title: str, amounts: dict[str, float]) -> None:
    """Print every digit, for a rounded offer may not do what this one does."""
    if amounts:
        print_table(["lever", "amount"], [(name, repr(amount)) for name, amount in amounts.items()], title=title)
    else:
        say(f"{title} nothing.")


def _result(row: dict[str, Any]) -> str:
    if row["value"] is None:
        result = (
            f"{({True: 'met', False: 'missed', None: 'not sure'})[row['success']]}, {row['on_target']:.0%} on target"
        )
    else:
        result = f"value {row['value']:.6g}" if row["exact"] else f"value about {row['value']:.3g}"
    return result if row["admissible"] else f"{result}; outside the limits"


def _chance(chance: float | None) -> str:
    return "" if chance is None else "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


def _payments(payments: float | None) -> str:
    return "" if payments is None else f" Expected payments: {payments:.4g}."

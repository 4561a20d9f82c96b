"""Finds a principal by its name, its class, `module:Class` or the path of a trained teacher."""

import inspect
import os
import pkgutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from teaching_gym import Problem
from teaching_gym.domains import parse_options
from teaching_gym.names import unknown

PrincipalSource: TypeAlias = str | os.PathLike[str] | Callable[..., Any]

PRINCIPALS = {
    "bayesian": "bayesian:Bayesian",
    "max-slack": "max_slack:MaxSlack",
    "centroid": "centroid:Centroid",
    "minimax-regret": "minimax_regret:MinimaxRegret",
    "mh": "samplers:MetropolisHastings",
    "gibbs": "samplers:Gibbs",
    "constant": "constant:Constant",
    "random": "baselines:Random",
    "oracle": "baselines:Oracle",
}


def resolve(principal: PrincipalSource) -> Callable[..., Any]:
    """Return what builds `principal`, as `build(problem, seed=seed, **options)`.

    A built-in name may carry options, as in "bayesian:lower=true".
    """
    if not isinstance(principal, str | os.PathLike):
        if callable(principal):
            return principal
        raise ValueError(f"principal must be a name, a path or a class with `ask` and `tell`, not {principal!r}")
    name, colon, rest = str(principal).partition(":")
    if isinstance(principal, str) and name in PRINCIPALS:
        return partial(pkgutil.resolve_name(f"teaching_agents.principals.{PRINCIPALS[name]}"), **parse_options(rest))
    if Path(principal).exists():
        from teaching_agents.rl import load_teacher

        return load_teacher(principal)
    if colon and rest.replace(".", "_").isidentifier():
        try:
            return resolve(pkgutil.resolve_name(str(principal)))
        except (ImportError, AttributeError) as error:
            raise ValueError(f"principal {str(principal)!r} cannot be imported: {error}") from None
    raise unknown("principal", str(principal), PRINCIPALS)


def built_in(principal: object) -> str | None:
    """Return the name of `principal` without its options, if it is one of ours."""
    name = principal.partition(":")[0] if isinstance(principal, str) else None
    return name if name in PRINCIPALS else None


def is_oracle(principal: object) -> bool:
    """Whether `principal` is the one that is handed the weights."""
    return built_in(principal) == "oracle"


def make_principal(principal: PrincipalSource, problem: Problem, *, seed: int | None = None, **options: Any) -> Any:
    """Return a new principal for `problem`. Further keywords are its options."""
    build = resolve(principal)
    try:
        inspect.signature(build.func if isinstance(build, partial) else build).bind(
            *getattr(build, "args", ()), problem, seed=seed, **getattr(build, "keywords", {}) | options
        )
    except TypeError as error:
        name = getattr(principal, "__name__", principal)
        raise ValueError(f"principal {name!r} cannot be built as Cls(problem, seed=, **options): {error}") from None
    return build(problem, seed=seed, **options)

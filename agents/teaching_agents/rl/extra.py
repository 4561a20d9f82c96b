"""The optional packages that training needs."""

import importlib


class MissingExtraError(ImportError, ValueError):
    """The `rl` extra is not installed. As a ValueError, it is reported like any other fault in how we are called."""


def require_extra() -> None:
    """Say what to install, unless it is there."""
    try:
        for module in ("torch", "stable_baselines3", "sb3_contrib", "tensorboard"):
            importlib.import_module(module)
    except ImportError as error:
        advice = 'run `pip install ".[rl]"` in a clone of teaching-gym'
        raise MissingExtraError(f"training needs the rl extra ({error}): {advice}") from error

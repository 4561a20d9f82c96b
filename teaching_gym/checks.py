"""Array type aliases, and checks on users' arguments whose errors name the argument."""

import contextlib
import math
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]


def floats(value: Any, argument: str) -> Floats:
    """Return a fresh C-ordered float64 array."""
    try:
        return np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must be an array of numbers: {error}") from None


def number(value: Any, argument: str, *, least: float = -math.inf, strict: bool = False) -> float:
    """Return a finite float of at least `least`, or above it if `strict`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{argument} must be a finite number, not {value!r}")
    if value < least or (strict and value == least):
        raise ValueError(f"{argument} must be {'above' if strict else 'at least'} {least:g}, not {float(value):g}")
    return float(value)


def count(value: Any, argument: str, *, least: int = 1) -> int:
    """Return a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{argument} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def parse_options(text: str) -> dict[str, Any]:
    """Read "key=value,key=value". A value is a number, true, false, none or, failing those, text."""
    options: dict[str, Any] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (key and equals):
            raise ValueError(f"the option {item!r} must have the form key=value")
        if key in options:
            raise ValueError(f"the option {key!r} is given twice")
        options[key] = _read_value(value)
    return options


def _read_value(text: str) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False, "none": None, "null": None}.get(text.lower(), text)

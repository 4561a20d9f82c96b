"""Names of states, actions, weights and levers, and errors that suggest the nearest one."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from teaching_gym.checks import Floats, floats

_MOST_LISTED = 12
_MOST_COMPARED = 20_000


def unknown(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """Return the error for a `name` that is not among the `known` ones."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices[:_MOST_COMPARED]}
    if nearest := difflib.get_close_matches(str(name).lower(), by_lower_case, n=1):
        return ValueError(f"unknown {kind} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?")
    listed = ", ".join(map(repr, choices[:_MOST_LISTED])) + (", ..." if len(choices) > _MOST_LISTED else "")
    return ValueError(f"unknown {kind} {name!r}; choose from {listed}")


class Names(tuple[str, ...]):
    """A tuple of distinct names of one `kind`. In look-ups, a string is a name and an integer an index."""

    kind: str

    @classmethod
    def of(cls, kind: str, names: Iterable[object] | None, size: int) -> "Names":
        """Check that there are `size` distinct `names`. Without any, they are "0", "1", and so on."""
        self = cls(map(str, range(size) if names is None else names))
        self.kind = kind
        if len(self) != size:
            raise ValueError(f"{kind}s: expected {size} names, got {len(self)}")
        if names is not None and len(set(self)) != size:
            raise ValueError(f"{kind}s: the name {Counter(self).most_common(1)[0][0]!r} is used twice")
        return self

    @cached_property
    def positions(self) -> dict[str, int]:
        """The index of each name."""
        return {name: index for index, name in enumerate(self)}

    def find(self, key: Any, argument: str) -> int:
        """Return the index that `key`, a name or an index, stands for."""
        if isinstance(key, Integral) and not isinstance(key, bool):
            if 0 <= int(key) < len(self):
                return int(key)
            raise ValueError(f"{argument}: {self.kind} {key} is out of range; there are {len(self)} {self.kind}s")
        if isinstance(key, str) and key in self.positions:
            return self.positions[key]
        raise ValueError(f"{argument}: {unknown(self.kind, key, self)}")

    def vector(self, value: Any, argument: str, *, default: float = 0.0, infinite: bool = False) -> Floats:
        """Return one number per name from an array, or from a mapping that gives the others `default`."""
        if isinstance(value, Mapping):
            vector = np.full(len(self), default)
            vector[[self.find(key, argument) for key in value]] = floats(list(value.values()), argument)
        else:
            vector = floats(value, argument)
            if vector.shape != (len(self),):
                raise ValueError(f"{argument} must have shape ({len(self)},), one per {self.kind}, not {vector.shape}")
        bad = np.isnan(vector) if infinite else ~np.isfinite(vector)
        if bad.any():
            raise ValueError(f"{argument} is {vector[bad][0]} for {self.kind} {self[bad.argmax()]!r}")
        return vector

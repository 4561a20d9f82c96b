"""Names of states, actions, weights and levers, and errors that suggest the nearest one."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from teaching_gym.checks import Bools, Floats, floats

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
    """A tuple of distinct names of one `kind`. In look-ups, a string is a name and an integer an index.

    Names of state-action pairs have `axes`, the states and actions. They also take a (state, action) tuple for a key
    and an (S, A) array for a vector.
    """

    kind: str
    axes: "tuple[Names, Names] | None" = None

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
        if self.axes and isinstance(key, tuple) and len(key) == 2:
            states, actions = self.axes
            return states.find(key[0], argument) * len(actions) + actions.find(key[1], argument)
        raise ValueError(f"{argument}: {unknown(self.kind, key, self)}")

    def vector(self, value: Any, argument: str, *, default: float | None = 0.0, infinite: bool = False) -> Floats:
        """Return one number per name from an array, or from a mapping that gives the others `default`, if any."""
        if isinstance(value, Mapping):
            vector = self._from_mapping(value, argument, default)
        else:
            vector = floats(value, argument)
            if self.axes and vector.shape == tuple(map(len, self.axes)):
                vector = vector.ravel()
            if vector.shape != (len(self),):
                raise ValueError(f"{argument} must have shape ({len(self)},), one per {self.kind}, not {vector.shape}")
        bad = np.isnan(vector) if infinite else ~np.isfinite(vector)
        if bad.any():
            raise ValueError(f"{argument} is {vector[bad][0]} for {self.kind} {self[bad.argmax()]!r}")
        return vector

    def spread(self, value: Any, argument: str, **options: Any) -> Floats:
        """Return `vector`, where one number may stand for all."""
        if not isinstance(value, Mapping) and (value := floats(value, argument)).size == 1:
            value = value.repeat(len(self))
        return self.vector(value, argument, **options)

    def flags(self, keys: Any, argument: str) -> Bools:
        """Return one flag per name from a key, several keys, a boolean mask or None."""
        keys = [] if keys is None else list(keys) if np.iterable(keys) and not isinstance(keys, str) else [keys]
        if keys and all(np.asarray(key).dtype == bool for key in keys):
            return self.vector(keys, argument) > 0
        flags = np.zeros(len(self), bool)
        flags[[self.find(key, argument) for key in keys]] = True
        return flags

    def _from_mapping(self, value: Mapping[Any, Any], argument: str, default: float | None) -> Floats:
        places, numbers = [self.find(key, argument) for key in value], floats(list(value.values()), argument)
        if numbers.ndim != 1:
            raise ValueError(f"{argument} must map each {self.kind} to one number")
        mentions = np.bincount(np.array(places, np.int64), minlength=len(self))
        if mentions.max() > 1:
            raise ValueError(f"{argument} gives {self.kind} {self[mentions.argmax()]!r} twice")
        if default is None and not mentions.all():
            raise ValueError(f"{argument} leaves out {self.kind} {self[mentions.argmin()]!r}")
        vector = np.full(len(self), default or 0.0)
        vector[places] = numbers
        return vector

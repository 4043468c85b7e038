"""Identical machines, whose names differ only in one part."""

import re
from collections.abc import Sequence
from functools import lru_cache

from edge_ne.trainer.core.errors import EdgeNeError

UNIT = "{unit}"
_MOST_PATTERNS = 100

Unit = tuple[str, str]
"""A pattern, and what stands for `{unit}` in it."""


class Units:
    """Each pattern is the start of a name, with `{unit}` in it once.

    >>> units = Units(["hall/{unit}/"])
    >>> units.split("hall/m1/load"), units.split("yard/gate")
    (('hall/{unit}/load', ('hall/{unit}/', 'm1')), ('yard/gate', None))
    """

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        if len(patterns) > _MOST_PATTERNS:
            raise EdgeNeError(f"there are more than {_MOST_PATTERNS} patterns of units")
        self.patterns = tuple(patterns)
        self._expressions = [_compiled(pattern) for pattern in patterns]
        self.split = lru_cache(4096)(self._split)

    def __reduce__(self) -> tuple[type["Units"], tuple[Sequence[str]]]:
        """For a cluster's workers, without the cache."""
        return Units, (self.patterns,)

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def _split(self, name: str) -> tuple[str, Unit | None]:
        """The name that all units share, and the unit."""
        for pattern, expression in zip(self.patterns, self._expressions, strict=True):
            if match := expression.match(name):
                return pattern + name[match.end() :], (pattern, match[1])
        return name, None


def name_in(unit: Unit, shared: str) -> str:
    return shared.replace(UNIT, unit[1], 1)


def _compiled(pattern: str) -> re.Pattern[str]:
    before, marker, after = pattern.partition(UNIT)
    if not marker or UNIT in after:
        raise EdgeNeError(f"{pattern!r} is no pattern of units: write {UNIT} in it once, as in hall/{UNIT}/")
    return re.compile(re.escape(before) + (f"([^/]+?){re.escape(after)}" if after else "([^/.=]+)"))

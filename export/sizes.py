"""Sizes in bytes as text."""

import re
from decimal import Decimal

from edge_ne.trainer.core.errors import EdgeNeError

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def parse_size(text: str) -> int:
    """
    >>> parse_size("3.2MB"), parse_size("64 KiB"), parse_size("500")
    (3200000, 65536, 500)
    """
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?((?:[kmg]i?)?)b?", text.strip().lower())
    if not match:
        raise EdgeNeError(f"{text!r} is not a size: write a number and a unit, as in 500kB, 3.2MB or 4MiB")
    return int(Decimal(match[1]) * _UNITS[match[2]])

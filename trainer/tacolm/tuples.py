"""Mined (event, dimension, value) tuples and the JSON Lines file that holds them."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.tacolm.labels import LABELS

_HELD_OUT_ONE_IN = 25


class TemporalTuple(msgspec.Struct, frozen=True):
    """A sentence without its time phrase, and what that phrase said of the verb."""

    words: tuple[str, ...]
    verb_index: int
    dimension: str
    label: str
    name: str = ""
    """The event as a bare name, such as "make breakfast"."""
    format: Literal[1] = 1

    def __post_init__(self) -> None:
        if self.label not in LABELS.get(self.dimension, ()):
            raise ValueError(f"{self.label!r} is no label of a dimension {self.dimension!r}")
        if not 0 <= self.verb_index < len(self.words):
            raise ValueError("verb_index is outside the words")

    @property
    def held_out(self) -> bool:
        """Whether training leaves it alone. Decided by the words, so repeats stay on one side."""
        return zlib.crc32(" ".join(self.words).encode()) % _HELD_OUT_ONE_IN == 0


def write_tuples(path: Path, tuples: Iterable[TemporalTuple]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.Encoder().encode_lines(tuples))


def read_tuples(path: Path) -> list[TemporalTuple]:
    try:
        tuples = msgspec.json.Decoder(TemporalTuple).decode_lines(path.read_bytes())
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise EdgeNeError(f"{path} is not a file of tuples ({error}): make one with `edge-ne mine`") from None
    if all(mined.held_out for mined in tuples):
        raise EdgeNeError(f"{path} has too few tuples to train on: run `edge-ne mine` on more text")
    return tuples

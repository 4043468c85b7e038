"""What a student's ONNX file holds beside its graph, so that the one file is all that a device needs.

The graph takes `tokens` (int64, 1 × n) and gives `probabilities`: the labels of PRIOR_DIMENSIONS,
end to end. The last metadata entry is the SHA-256 of every byte before it, and so ends the file.
"""

import hashlib
from typing import Annotated

import msgspec

from edge_ne.trainer.tacolm.labels import PRIOR_LABEL_COUNT

KIND_KEY, KIND = "edge_ne.kind", "prior"
FORMAT_KEY, FORMAT = "edge_ne.format", "1"
MANIFEST_KEY = "edge_ne.manifest"
DIGEST_KEY, DIGEST_SIZE = "edge_ne.sha256", 64


class Probe(msgspec.Struct):
    """A test vector: words, and what the student answered before it was exported."""

    words: list[str]
    probabilities: Annotated[
        list[float], msgspec.Meta(min_length=PRIOR_LABEL_COUNT, max_length=PRIOR_LABEL_COUNT)
    ]


class Manifest(msgspec.Struct):
    vocabulary: list[str]
    taught_words: list[str]
    """The words of the tables, which mean something even where the vocabulary has to spell them out."""
    probes: Annotated[list[Probe], msgspec.Meta(min_length=1)]
    flat: list[str] = []
    """The dimensions in which it is no better than a constant, and so is not believed."""


def digest_of(content: bytes) -> bytes:
    """What the last bytes of an intact file are."""
    return hashlib.sha256(memoryview(content)[:-DIGEST_SIZE]).hexdigest().encode()

"""A state's `models` folder.

Files are written whole, under new names, before the database names them. So the switch is one
transaction, and a crash leaves at worst a file that nothing names, which the next sweep removes.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

from edge_ne.edge.engine.state import Site
from edge_ne.edge.storage.stored import OverlapRecord
from edge_ne.trainer.memory.overlap import Overlap

MODELS = "models"

_OWN_FILE = re.compile(r"(\d+|fit)-[0-9a-f]{16}\.onnx|[0-9a-f]{16}\.overlap")


def write_overlap(models: Path, overlap: Overlap) -> str | None:
    """Store an overlap that is not empty, and give its file's name."""
    if not overlap.rows:
        return None
    path = models / f"{uuid4().hex[:16]}.overlap"
    write_file(path, OverlapRecord.packed(overlap))
    return path.name


def write_file(path: Path, pieces: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())


def sync(models: Path) -> None:
    """Make sure that the files which the state is about to name outlast a power cut."""
    if models.is_dir():
        folder = os.open(models, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def held_files(site: Site) -> set[str]:
    held = filter(None, (site.model, site.previous_model, site.student, site.previous_student))
    return {name for each in held for name in (each.file, each.overlap) if name}


def sweep(models: Path, site: Site) -> None:
    """Remove what the site no longer names. An unfinished transfer stays, as does a file of the user's."""
    named = held_files(site)
    for path in models.glob("*"):
        if path.name not in named and _OWN_FILE.fullmatch(path.name):
            path.unlink()

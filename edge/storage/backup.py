"""A copy of a state folder as it stood at one moment, whether or not a daemon is writing it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from edge_ne.edge.storage import models
from edge_ne.edge.storage.database import FILE_NAME
from edge_ne.edge.storage.privacy import SECRETS, make_private
from edge_ne.edge.storage.store import Store, Totals, read_state
from edge_ne.trainer.core.errors import EdgeNeError


def back_up(folder: Path, target: Path) -> Totals:
    """The copy is a state folder too. It appears whole, once it has been seen to load, or not at all."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise EdgeNeError(f"{target} exists and is not an empty folder: choose a new name for the backup")
    with Store(folder) as store:
        target.absolute().parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.absolute().parent, prefix=f".{target.name}-") as scratch:
            (copy := Path(scratch, "state")).mkdir()
            store.copy_to(copy / FILE_NAME)
            for name in SECRETS:
                with suppress(FileNotFoundError):
                    shutil.copyfile(folder / name, copy / name)
            totals = _complete(copy, store.models)
            copy.rename(target)
    models.sync(target.absolute().parent)
    return totals


def _complete(copy: Path, model_files: Path) -> Totals:
    with Store(copy) as store:
        site, totals = store.site(), store.totals()
    for name in models.held_files(site):
        store.models.mkdir(exist_ok=True)
        shutil.copyfile(model_files / name, store.models / name)
    read_state(copy)
    with Store(copy, write=True) as store:  # The original goes on learning, so this must be another origin.
        store.put("site", replace(site, home=""))
    make_private(copy)
    for path in (*copy.rglob("*"), copy):
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
    return totals

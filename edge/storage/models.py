"""A state's `models` folder, and changing the model that lies under its learning.

Files are written whole, under new names, before the database names them. So the switch is one
transaction, and a crash leaves at worst a file that nothing names, which the next sweep removes.
"""

import os
import re
from pathlib import Path
from uuid import uuid4

from edge_ne.edge.engine.model_rules import join_rules, own_rules
from edge_ne.edge.engine.state import Installed, Site, State
from edge_ne.edge.storage.store import Store
from edge_ne.edge.storage.stored import OverlapRecord, pack
from edge_ne.export.agreement import RowReader
from edge_ne.export.model import ModelFile, load_model
from edge_ne.export.writer import write_model
from edge_ne.trainer.memory.knowledge import Overlap

_OWN_FILE = re.compile(r"(\d+|fit)-[0-9a-f]{16}\.onnx|[0-9a-f]{16}\.overlap")


def write_overlap(models: Path, overlap: Overlap) -> str | None:
    """Store an overlap that is not empty, and give its file's name."""
    if not overlap.rows:
        return None
    path = models / f"{uuid4().hex[:16]}.overlap"
    with path.open("wb") as file:
        file.write(pack(OverlapRecord.of(overlap)))
        file.flush()
        os.fsync(file.fileno())
    return path.name


def switch(
    store: Store, state: State, installed: Installed | None, model: ModelFile | None, overlap: Overlap | None
) -> None:
    """Put another model, or none, under the state's learning, and store the state."""
    knowledge, own = state.knowledge, own_rules(store, state)
    state.site.model, knowledge.model, knowledge.overlap = installed, model, overlap
    knowledge.forgotten_types &= model.rows.keys() if model else set()
    if model and model.sequences.get(knowledge.own.id, 0) > knowledge.own.sequence:
        knowledge.fork()  # The state was restored from a backup, and must not count those numbers again.
    with store.transaction():
        join_rules(store, state, own)
        save(store, state)
    sweep(store, state.site)


def save(store: Store, state: State) -> None:
    """Store the state, once the files that it names are sure to outlast a power cut."""
    folder = os.open(store.models, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
    store.checkpoint(state)


def sweep(store: Store, site: Site) -> None:
    """Remove what the site no longer names. An unfinished transfer stays, as does a file of the user's."""
    held = filter(None, (site.model, site.previous_model, site.student, site.previous_student))
    named = {name for each in held for name in (each.file, each.overlap)}
    for path in store.models.glob("*"):
        if path.name not in named and _OWN_FILE.fullmatch(path.name):
            path.unlink()


def install_fit(store: Store, state: State, rows: RowReader) -> None:
    """Make a fit of the state's learning its model, so that it answers and exports like a pushed one."""
    knowledge = state.knowledge
    store.models.mkdir(exist_ok=True)
    path = store.models / f"fit-{uuid4().hex[:16]}.onnx"
    write_model(knowledge, state.learned, path, rows=rows)
    model = load_model(path)
    overlap = knowledge.find_overlap(model)
    if state.site.model and state.site.model.version:
        state.site.previous_model = state.site.model
    knowledge.forgotten_types.clear()
    switch(store, state, Installed(path.name, overlap=write_overlap(store.models, overlap)), model, overlap)

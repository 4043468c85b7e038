"""From a device's learning to a state folder on the workstation."""

from pathlib import Path
from tempfile import TemporaryFile

from edge_ne.edge.storage.copies import read_copy
from edge_ne.edge.storage.store import Store
from edge_ne.firmware_bridge.transfer.sender import Outcome, Remote
from edge_ne.trainer.core.errors import EdgeNeError


def pull_into(remote: Remote, folder: Path) -> Outcome:
    """Write a new state, or replace one that the device's learning includes, such as an earlier pull."""
    with TemporaryFile() as file:
        zone = remote.pull(file)
        file.seek(0)
        state = read_copy(file)
    knowledge, state.site.device = state.knowledge, remote.device
    state.site.timezone = zone
    with Store(folder, write=True) as store:
        if old := store.load():
            sequences = knowledge.sequences
            if old.site.model or any(
                sequences.get(id_, 0) < each for id_, each in old.knowledge.sequences.items()
            ):
                raise EdgeNeError(f"{folder} holds learning that this device lacks: choose another --out")
        store.checkpoint(state)
    return Outcome(
        remote.device,
        True,
        f"{knowledge.events:,} events of {len(knowledge.names()):,} types are in {folder}",
    )

"""Installing and withdrawing on a running device.

Each change has two halves. The slow one checks and loads, on a thread of its own, and touches nothing
that the daemon uses. It gives back the quick one, which makes the switch on the daemon's thread.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
import onnx
from google.protobuf.message import DecodeError

from edge_ne.edge.config import Config
from edge_ne.edge.daemon.loop import Daemon
from edge_ne.edge.engine.model_rules import is_sound, learned_rules
from edge_ne.edge.engine.state import Installed
from edge_ne.edge.priors import PriorModel
from edge_ne.edge.storage import database
from edge_ne.edge.storage.copies import included_origin
from edge_ne.edge.storage.models import save, sweep, switch, write_overlap
from edge_ne.edge.storage.store import read_installed
from edge_ne.export.model import load_model
from edge_ne.export.runtime import open_scorer
from edge_ne.firmware_bridge.transfer.incoming import Incoming
from edge_ne.firmware_bridge.transfer.protocol import Manifest
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.tacolm.manifest import KIND, KIND_KEY

Switch = Callable[[], None]


class OvertakenError(EdgeNeError):
    """A switch has not begun, because events have made its checks out of date."""


def prepare_push(daemon: Daemon, frozen: Knowledge, manifest: Manifest) -> Switch:
    incoming = Incoming(daemon.store.models, manifest)
    incoming.verify()
    installed = Installed(
        f"{manifest.version}-{manifest.sha256[:16]}.onnx", manifest.version, manifest.sha256
    )
    if _is_student(incoming.path):
        return _prepare_student(daemon, incoming.path, installed)
    return _prepare_model(daemon, frozen, incoming.path, installed)


def prepare_rollback(daemon: Daemon, frozen: Knowledge) -> Switch:
    store, state, previous = daemon.store, daemon.state, daemon.state.site.previous_model
    with database.explained(store.folder):
        model, overlap = read_installed(store.models, previous) if previous else (None, None)
    omega = model.omega if model else frozen.spectrum.omega
    scorer = open_scorer(frozen.settings, omega, daemon.config.provider, threads=1)

    def withdraw() -> None:
        state.site.previous_model, daemon.pipeline.scorer = None, scorer
        switch(store, state, previous, model, overlap)

    return withdraw


def prepare_student_rollback(daemon: Daemon) -> Switch:
    store, site = daemon.store, daemon.state.site
    priors = PriorModel.load(store.models / site.previous_student.file if site.previous_student else None)

    def withdraw() -> None:
        site.student, site.previous_student, daemon.pipeline.priors = site.previous_student, None, priors
        save(store, daemon.state)
        sweep(store, site)

    return withdraw


def _prepare_model(daemon: Daemon, frozen: Knowledge, path: Path, installed: Installed) -> Switch:
    store, state, config = daemon.store, daemon.state, daemon.config
    model = load_model(path)
    if not all(map(is_sound, learned_rules(model))):
        raise EdgeNeError("the model holds a rule with impossible figures: export it again")
    if model.settings != frozen.settings:
        _check_settings(model.settings, frozen, config)
        frozen.take_settings(model.settings)
    model.self_test(config.provider)
    overlap = frozen.find_overlap(model, included_origin(store.folder, model.sequences))
    scorer = open_scorer(model.settings, model.omega, config.provider, threads=1)
    installed = msgspec.structs.replace(installed, overlap=write_overlap(store.models, overlap))

    def install() -> None:
        site, knowledge, previous = state.site, state.knowledge, state.site.model
        if model.settings != knowledge.settings:
            if knowledge.has_sums:
                raise OvertakenError("the device has meanwhile learned under settings other than the model's")
            knowledge.take_settings(model.settings)
            previous = None
        model.path = path.replace(store.models / installed.file)
        site.previous_model, site.floor, daemon.pipeline.scorer = previous, installed.version, scorer
        knowledge.forgotten_types.clear()
        switch(store, state, installed, model, overlap)

    return install


def _prepare_student(daemon: Daemon, path: Path, installed: Installed) -> Switch:
    store, site, priors = daemon.store, daemon.state.site, PriorModel.load(path)

    def install() -> None:
        path.replace(store.models / installed.file)
        site.student, site.previous_student, site.floor = installed, site.student, installed.version
        daemon.pipeline.priors = priors
        save(store, daemon.state)
        sweep(store, site)

    return install


def _check_settings(settings: Settings, knowledge: Knowledge, config: Config) -> None:
    """A device that has learned nothing takes a model's settings, but for those that it was given."""
    wanted = knowledge.settings
    if not any(origin.sequence for origin in knowledge.origins):
        wanted = msgspec.structs.replace(settings, **config.learning.given())
    if differences := settings.differences(wanted):
        raise EdgeNeError(
            f"the model was learned with other settings than the device's: its {'; '.join(differences)}. "
            "Train it with the device's, or start the device with the model's on a new --state"
        )


def _is_student(path: Path) -> bool:
    with suppress(DecodeError):  # `load_model` says what is wrong with such a file.
        entries = onnx.ModelProto.FromString(path.read_bytes()).metadata_props
        return any((entry.key, entry.value) == (KIND_KEY, KIND) for entry in entries)
    return False

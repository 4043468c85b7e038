"""Installing and withdrawing on a running device.

The checks and the loading are slow, so they run on a thread of their own and touch nothing that the daemon
uses. Each gives the command that makes the switch.
"""

from contextlib import suppress
from pathlib import Path

import msgspec
from google.protobuf.message import DecodeError

from edge_ne.edge.config import Config
from edge_ne.edge.engine.commands import SwitchModel, SwitchStudent
from edge_ne.edge.engine.models import is_sound, learned_rules
from edge_ne.edge.engine.state import Installed
from edge_ne.edge.engine.watch_tables import read_carried
from edge_ne.edge.priors import PriorModel
from edge_ne.edge.storage import database
from edge_ne.edge.storage.copies import included_origin
from edge_ne.edge.storage.models import MODELS, write_overlap
from edge_ne.edge.storage.store import read_installed
from edge_ne.export.model import load_model
from edge_ne.export.runtime import open_scorer
from edge_ne.export.schema import proto
from edge_ne.firmware_bridge.transfer.incoming import Incoming
from edge_ne.firmware_bridge.transfer.protocol import Manifest
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.memory.duplicates import check_no_duplicates
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.tacolm.manifest import KIND, KIND_KEY

Switch = SwitchModel | SwitchStudent


def prepare_push(folder: Path, config: Config, frozen: Knowledge, manifest: Manifest) -> Switch:
    incoming = Incoming(folder / MODELS, manifest)
    incoming.verify()
    name = f"{manifest.version}-{manifest.sha256[:16]}.onnx"
    installed, path = Installed(name, manifest.version, manifest.sha256), incoming.path
    if _is_student(path):
        priors = PriorModel.load(path)
        path.replace(folder / MODELS / name)
        return SwitchStudent(installed, priors)
    model = load_model(path)
    if not all(map(is_sound, learned_rules(model))):
        raise EdgeNeError("the model holds a rule with impossible figures: export it again")
    if model.watches:
        read_carried(model.watches)
    if model.settings != frozen.settings:
        _check_settings(model.settings, frozen, config)
        frozen.take_settings(model.settings)
    model.self_test(config.provider)
    overlap = frozen.find_overlap(model, included_origin(folder, model.sequences))
    check_no_duplicates(frozen, model)
    scorer = open_scorer(model.settings, model.omega, config.provider, threads=1)
    installed = msgspec.structs.replace(installed, overlap=write_overlap(folder / MODELS, overlap))
    model.path = path.replace(folder / MODELS / name)
    return SwitchModel(installed, model, overlap, scorer)


def prepare_rollback(folder: Path, config: Config, frozen: Knowledge, previous: Installed | None) -> Switch:
    with database.explained(folder):
        model, overlap = read_installed(folder / MODELS, previous) if previous else (None, None)
    omega = model.omega if model else frozen.spectrum.omega
    scorer = open_scorer(frozen.settings, omega, config.provider, threads=1)
    return SwitchModel(previous, model, overlap, scorer, back=True)


def prepare_student_rollback(folder: Path, previous: Installed | None) -> Switch:
    priors = PriorModel.load(folder / MODELS / previous.file if previous else None)
    return SwitchStudent(previous, priors, back=True)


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
        entries = proto.ModelProto.FromString(path.read_bytes()).metadata_props
        return any((entry.key, entry.value) == (KIND_KEY, KIND) for entry in entries)
    return False

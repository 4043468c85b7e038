"""What the owner, or a workstation, can tell the engine to do."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from edge_ne.edge.engine.state import Installed
from edge_ne.edge.priors import PriorModel
from edge_ne.trainer.embedding.scorer import Scorer
from edge_ne.trainer.memory.knowledge import Model, Overlap

Action = Literal["mute", "unmute", "pin", "unpin", "forget", "freeze", "thaw", "ack", "snooze", "accept"]


class Correction(msgspec.Struct, frozen=True):
    """`target` is a rule's id, a type's name or an incident's id. A snooze lasts from `time` to `until`."""

    action: Action
    target: str = ""
    time: float | None = None
    until: float = 0.0


@dataclass(frozen=True)
class SwitchModel:
    """Put another model, or none, under the learning. Unless it goes `back`, it can be rolled back."""

    installed: Installed | None
    model: Model | None
    overlap: Overlap | None
    scorer: Scorer
    back: bool = False


@dataclass(frozen=True)
class SwitchStudent:
    installed: Installed | None
    priors: PriorModel
    back: bool = False


Command = Correction | SwitchModel | SwitchStudent

"""edge-ne learns that B follows A after about τ. These names are its public Python interface."""

from importlib.metadata import version

from edge.learner import Learner
from edge.queries import Answer
from trainer.errors import EdgeNeError
from trainer.events import Event
from trainer.rules import Routine, Rule

__all__ = ["Answer", "EdgeNeError", "Event", "Learner", "Routine", "Rule"]
__version__ = version("edge-ne")

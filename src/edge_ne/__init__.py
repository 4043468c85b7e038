"""edge-ne learns that B follows A after about τ. These names are its public Python interface."""

from edge_ne.edge.engine.queries import Answer
from edge_ne.edge.notify.incidents import Incident
from edge_ne.edge.notify.notices import Notice
from edge_ne.edge.watches.alert import Alert
from edge_ne.edge.watches.outcomes import Expectation
from edge_ne.learner import Learner
from edge_ne.monitor import Monitor
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.version import VERSION
from edge_ne.trainer.discovery.rules import Routine, Rule

__version__ = VERSION
__all__ = [
    "Alert",
    "Answer",
    "EdgeNeError",
    "Event",
    "Expectation",
    "Incident",
    "Learner",
    "Monitor",
    "Notice",
    "Routine",
    "Rule",
]

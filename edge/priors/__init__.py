"""What is typical of an event, from its name alone, and how that gives way to a site's own habits."""

from edge_ne.edge.priors.durations import DurationGuess, guess_duration, longest_duration, longest_gap
from edge_ne.edge.priors.model import PriorModel
from edge_ne.edge.priors.prior import FLAT, Prior
from edge_ne.edge.priors.profile import Habit, Profile, blend

__all__ = [
    "FLAT",
    "DurationGuess",
    "Habit",
    "Prior",
    "PriorModel",
    "Profile",
    "blend",
    "guess_duration",
    "longest_duration",
    "longest_gap",
]

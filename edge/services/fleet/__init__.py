"""A device's part in a fleet: giving up its learning, and taking models."""

from edge_ne.edge.services.fleet.service import Fleet

__all__ = ["Fleet"]

"""Learning that goes round a fleet: pulled from devices, merged, and pushed back as a model."""

from edge_ne.edge.services.fleet.service import Fleet, student_path

__all__ = ["Fleet", "student_path"]

"""The web page, its JSON routes, `/healthz` and `/metrics`."""

from edge_ne.edge.services.web.server import WebPage

__all__ = ["WebPage"]

"""The read-only web page, its JSON routes, `/healthz` and `/metrics`."""

from edge.web.server import WebPage

__all__ = ["WebPage"]

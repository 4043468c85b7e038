"""The WSGI application: who may ask, and what each path answers."""

import socket
from collections.abc import Callable
from http import HTTPStatus
from importlib.resources import files
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import msgspec

from edge_ne.edge.services.web.api import ROUTES, NotFoundError, Query
from edge_ne.edge.services.web.metrics import Metrics
from edge_ne.edge.services.web.view import UnavailableError, View

_MEDIA = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
# Nobody can register a name under these, so no stranger's page can be served from one.
_PRIVATE_DOMAINS = ("", ".local", ".lan", ".home.arpa", ".internal")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = [
    ("Allow", "GET, HEAD"),
    ("Cache-Control", "no-store"),
    ("Content-Security-Policy", _POLICY),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]


class _Response(NamedTuple):
    body: bytes
    media: str
    status: HTTPStatus = HTTPStatus.OK


def _json(value: object, status: HTTPStatus = HTTPStatus.OK) -> _Response:
    return _Response(msgspec.json.encode(value), "application/json", status)


def _refusal(status: HTTPStatus, cause: object) -> _Response:
    return _json({"error": str(cause)}, status)


class Routes:
    def __init__(self, view: View, host: str) -> None:
        self._view, self._metrics = view, Metrics(view)
        machine = socket.gethostname().lower()
        self._names = {"localhost", host.lower(), machine}
        self._names |= {machine.split(".")[0] + domain for domain in _PRIVATE_DOMAINS}
        self._files = {
            f"/{file.name}": _Response(file.read_bytes(), _MEDIA[suffix])
            for file in files("edge_ne.edge.services.web").joinpath("static").iterdir()
            if (suffix := file.name.rpartition(".")[2]) in _MEDIA
        }
        self._files["/"] = self._files["/index.html"]

    def __call__(self, request: dict[str, Any], start: Callable[..., object]) -> list[bytes]:
        body, media, status = self._answer(request)
        described = [("Content-Type", f"{media}; charset=utf-8"), ("Content-Length", str(len(body)))]
        start(f"{status.value} {status.phrase}", [*described, *_HEADERS])
        return [] if request["REQUEST_METHOD"] == "HEAD" else [body]

    def _answer(self, request: dict[str, Any]) -> _Response:
        path = request["PATH_INFO"]
        if not self._is_this_machine(request.get("HTTP_HOST", "localhost")):
            fix = "use its IP address or host name, or name it with --http HOST:PORT"
            return _refusal(HTTPStatus.MISDIRECTED_REQUEST, f"this device does not go by that name: {fix}")
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _refusal(HTTPStatus.METHOD_NOT_ALLOWED, "everything here is read-only")
        if path == "/healthz":
            problem = self._view.problem()
            status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
            return _json(
                {"healthy": not problem, "problem": problem, "problems": self._view.daemon.problems}, status
            )
        if path == "/metrics":
            return _Response(self._metrics.text(), "text/plain; version=0.0.4")
        if path in ROUTES:
            return self._api(path, request.get("QUERY_STRING", ""))
        known = ", ".join(["/", "/healthz", "/metrics", *ROUTES])
        return self._files.get(path) or _refusal(HTTPStatus.NOT_FOUND, f"the paths are {known}")

    def _api(self, path: str, query: str) -> _Response:
        try:
            return _json(
                ROUTES[path](self._view, msgspec.convert(dict(parse_qsl(query)), Query, strict=False))
            )
        except msgspec.ValidationError as error:
            return _refusal(HTTPStatus.BAD_REQUEST, error)
        except NotFoundError as error:
            return _refusal(HTTPStatus.NOT_FOUND, error)
        except UnavailableError as error:
            return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, error)

    def _is_this_machine(self, host: str) -> bool:
        """Against DNS rebinding, in which a stranger's page has its own name pointed at this device."""
        try:
            name = (urlsplit(f"//{host}").hostname or "").removesuffix(".")
            return name in self._names or bool(ip_address(name))
        except ValueError:
            return False

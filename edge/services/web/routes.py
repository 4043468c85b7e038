"""The WSGI application: what each path answers."""

import re
from collections.abc import Callable
from http import HTTPStatus
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec

from edge_ne.edge.services.actions import ACTION, UnfitActionError
from edge_ne.edge.services.web.api import ROUTES
from edge_ne.edge.services.web.guard import Guard, RefusedError
from edge_ne.edge.services.web.queries import NotFoundError, Query
from edge_ne.edge.services.web.view import UnavailableError, View
from edge_ne.firmware_bridge.messages import BadInputError, decode
from edge_ne.trainer.core.errors import EdgeNeError

_MEDIA = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_ACTION = "/api/action"
_PREFIX = re.compile(r"(?:/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*")
_STATUSES: dict[type[Exception], HTTPStatus] = {
    msgspec.ValidationError: HTTPStatus.BAD_REQUEST,
    BadInputError: HTTPStatus.BAD_REQUEST,
    NotFoundError: HTTPStatus.NOT_FOUND,
    UnfitActionError: HTTPStatus.CONFLICT,
    UnavailableError: HTTPStatus.SERVICE_UNAVAILABLE,
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = [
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
        config = view.daemon.config
        self._view, self._guard = view, Guard(config, host)
        self._prefix = "".join(f"/{part}" for part in config.http_prefix.split("/") if part)
        if not _PREFIX.fullmatch(self._prefix):
            raise EdgeNeError(
                f"{config.http_prefix!r} is not a prefix for the page: write one such as /edge-ne"
            )
        self._files = {
            f"/{file.name}": _Response(file.read_bytes(), _MEDIA[suffix])
            for file in files("edge_ne.edge.services.web").joinpath("static").iterdir()
            if (suffix := file.name.rpartition(".")[2]) in _MEDIA
        }
        self._files["/"] = self._files["/index.html"]

    def __call__(self, request: dict[str, Any], start: Callable[..., object]) -> list[bytes]:
        try:
            body, media, status = self._answer(request)
        except RefusedError as error:
            body, media, status = _refusal(error.status, error)
        except tuple(_STATUSES) as error:
            body, media, status = _refusal(_STATUSES[type(error)], error)
        headers = [("Content-Type", f"{media}; charset=utf-8"), ("Content-Length", str(len(body))), *_HEADERS]
        is_action = self._view.daemon.config.actions and request["PATH_INFO"].endswith(_ACTION)
        headers.append(("Allow", "POST" if is_action else "GET, HEAD"))
        if status is HTTPStatus.FOUND:
            headers.append(("Location", f"{self._prefix}/"))
        elif status is HTTPStatus.UNAUTHORIZED:
            headers.append(("WWW-Authenticate", "Bearer"))
        start(f"{status.value} {status.phrase}", headers)
        return [] if request["REQUEST_METHOD"] == "HEAD" else [body]

    def _answer(self, request: dict[str, Any]) -> _Response:
        self._guard.check_reader(request)
        path, method = request["PATH_INFO"], request["REQUEST_METHOD"]
        # The page's links are relative, so it needs the last slash.
        if self._prefix and path == self._prefix:
            return _Response(b"", "text/plain", HTTPStatus.FOUND)
        path = path.removeprefix(self._prefix) if path.startswith(f"{self._prefix}/") else path
        if (method, path) == ("POST", _ACTION):
            self._guard.check_actor(request)
            self._view.act(decode(request["wsgi.input"].read(), ACTION))
            return _json({"done": True})
        if method not in ("GET", "HEAD"):
            return _refusal(
                HTTPStatus.METHOD_NOT_ALLOWED, f"this is read-only: actions are posted to {_ACTION}"
            )
        if path == "/healthz":
            problem = self._view.problem()
            status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
            return _json(
                {"healthy": not problem, "problem": problem, "problems": self._view.daemon.problems}, status
            )
        if path == "/metrics":
            from edge_ne.edge.services.web.metrics import Metrics  # Most sites are spared its library.

            return _Response(Metrics(self._view).text(), "text/plain; version=0.0.4")
        if path in ROUTES:
            query = msgspec.convert(dict(parse_qsl(request.get("QUERY_STRING", ""))), Query, strict=False)
            return _json(ROUTES[path](self._view, query))
        known = ", ".join(["/", "/healthz", "/metrics", *ROUTES])
        return self._files.get(path) or _refusal(HTTPStatus.NOT_FOUND, f"the paths are {known}")

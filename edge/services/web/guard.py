"""Who may read the page, and who may act on it."""

import hmac
import socket
from collections.abc import Mapping
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import urlsplit

from edge_ne.edge.config import Config
from edge_ne.trainer.core.errors import EdgeNeError

_SHORTEST_TOKEN = 16  # characters. Guesses are not slowed, so it must be too long to guess.
# Nobody can register a name under these, so no stranger's page can be served from one.
_PRIVATE_DOMAINS = ("", ".local", ".lan", ".home.arpa", ".internal")
_BY_PROXY = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_REAL_IP")

Request = Mapping[str, str]


class RefusedError(Exception):
    def __init__(self, status: HTTPStatus, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Guard:
    """`host` is the address that the page listens on."""

    def __init__(self, config: Config, host: str) -> None:
        machine = socket.gethostname().lower()
        self._names = {"localhost", host.lower(), machine}
        self._names |= {machine.split(".")[0] + domain for domain in _PRIVATE_DOMAINS}
        self._may_act, self._token = config.actions, config.token
        fix = "set EDGE_NE_TOKEN, or `token` in the config, to the output of `openssl rand -hex 16`"
        if config.actions and not config.token and not _is_loopback(host):
            raise EdgeNeError(f"actions beyond loopback need a token: {fix}")
        if config.actions and config.token and not _is_token(config.token):
            raise EdgeNeError(
                f"the token must be {_SHORTEST_TOKEN} or more ASCII characters with no space: {fix}"
            )

    def check_reader(self, request: Request) -> None:
        """Against DNS rebinding, in which a stranger's page has its own name pointed at this device."""
        try:
            if (name := _host_of(request)) not in self._names:
                ip_address(name)
        except ValueError:
            fix = "use its IP address or host name, or name it with --http HOST:PORT"
            cause = f"this device does not go by that name: {fix}"
            raise RefusedError(HTTPStatus.MISDIRECTED_REQUEST, cause) from None

    def check_actor(self, request: Request) -> None:
        """A browser sends JSON or a token to another origin only if that agrees, and this never does."""
        if not self._may_act:
            raise RefusedError(
                HTTPStatus.METHOD_NOT_ALLOWED, "everything here is read-only without --actions"
            )
        if not self._is_same_origin(request):
            raise RefusedError(
                HTTPStatus.FORBIDDEN, "another site may not act here. Behind a proxy, set a token"
            )
        if request.get("CONTENT_TYPE", "").partition(";")[0].strip().lower() != "application/json":
            raise RefusedError(
                HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "an action must be sent as application/json"
            )
        if self._token:
            given, wanted = request.get("HTTP_AUTHORIZATION", ""), f"Bearer {self._token}"
            if not hmac.compare_digest(given.encode(), wanted.encode()):
                raise RefusedError(HTTPStatus.UNAUTHORIZED, "the token is missing or wrong")
        elif any(header in request for header in _BY_PROXY) or not _is_loopback(_host_of(request)):
            raise RefusedError(
                HTTPStatus.FORBIDDEN, "actions through a proxy need a token: set EDGE_NE_TOKEN"
            )

    def _is_same_origin(self, request: Request) -> bool:
        """A proxy may change `Host`, so with a token only the browser's own word counts against a request."""
        if request.get("HTTP_SEC_FETCH_SITE", "same-origin") != "same-origin":
            return False
        own = f"http://{request.get('HTTP_HOST')}"
        return bool(self._token) or request.get("HTTP_ORIGIN", own) == own


def _host_of(request: Request) -> str:
    return (urlsplit(f"//{request.get('HTTP_HOST', 'localhost')}").hostname or "").removesuffix(".")


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _is_token(text: str) -> bool:
    return len(text) >= _SHORTEST_TOKEN and all("!" <= letter <= "~" for letter in text)

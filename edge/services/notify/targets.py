"""Where notifications go. A URL holds secrets, so a target is only ever spoken of by its name."""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from edge_ne.edge.services.notify.letters import Letter
from edge_ne.trainer.core.errors import EdgeNeError

_PATIENCE = 60  # seconds for one notification
_COURIER = Path(__file__).with_name("courier.py")


@dataclass(frozen=True)
class Target:
    name: str
    url: str = field(repr=False)

    @property
    def id(self) -> str:
        return sha256(self.url.encode()).hexdigest()[:16]


class Errand:
    """A job for the courier, which is started at once. Only `answer` waits."""

    def __init__(self, job: dict[str, object]) -> None:
        self._deadline = time.monotonic() + _PATIENCE
        self._process: subprocess.Popen[bytes] | None = None
        # Other users can read a command line, so the job goes through a pipe, which holds all of it.
        with suppress(OSError):
            self._process = process = subprocess.Popen(
                [sys.executable, str(_COURIER)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the daemon, which lets it finish.
            )
            assert process.stdin
            with process.stdin as pipe:
                pipe.write(msgspec.json.encode(job))

    @classmethod
    def sending(cls, letter: Letter, target: Target) -> "Errand":
        return cls({"url": target.url, "title": letter.title, "body": letter.body, "level": letter.level})

    @property
    def is_over(self) -> bool:
        return not self._process or self._process.poll() is not None or time.monotonic() > self._deadline

    def answer(self, patience: float = _PATIENCE) -> Any:
        """What the courier has said, or else the words for why it has said nothing."""
        if not self._process:
            return "no process could be started for it"
        with self._process as process:
            try:
                process.wait(min(patience, max(self._deadline - time.monotonic(), 0)))
            except subprocess.TimeoutExpired:
                process.kill()
                return "it did not answer in time"
            assert process.stdout
            return "Apprise has failed" if process.returncode else msgspec.json.decode(process.stdout.read())


def find_targets(urls: Sequence[str]) -> tuple[Target, ...]:
    """Raises if Apprise does not know one of them. Nothing is contacted."""
    return _checked(tuple(dict.fromkeys(url.strip() for url in urls))) if urls else ()


@lru_cache(2)
def _checked(urls: tuple[str, ...]) -> tuple[Target, ...]:
    services = Errand({"check": urls}).answer()
    if isinstance(services, str):
        raise EdgeNeError(f"the notify URLs cannot be checked, as {services}: reinstall apprise")
    if None in services:
        raise EdgeNeError(
            f"notify URL {services.index(None) + 1} is not one that Apprise knows: "
            "write one such as ntfys://ntfy.sh/TOPIC, or jsons://HOST/PATH for a webhook"
        )
    return tuple(
        Target(f"notify URL {number} ({service})", url)
        for number, (url, service) in enumerate(zip(urls, services, strict=True), 1)
    )

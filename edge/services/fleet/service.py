"""The device's end of `push`, `pull` and `rollback`."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edge_ne.edge.daemon.service import Host, Service
from edge_ne.edge.engine.models import OvertakenError
from edge_ne.edge.engine.state import Installed, Site
from edge_ne.edge.services.fleet import changes
from edge_ne.edge.services.fleet.changes import Switch
from edge_ne.edge.storage import copies
from edge_ne.edge.storage.models import MODELS, sweep
from edge_ne.edge.storage.privacy import KEY_FILE, keep_secret
from edge_ne.firmware_bridge.messages import BadInputError
from edge_ne.firmware_bridge.mqtt.connection import Delivery
from edge_ne.firmware_bridge.transfer import protocol
from edge_ne.firmware_bridge.transfer.incoming import Incoming
from edge_ne.firmware_bridge.transfer.protocol import Answer, Hello, InUse, Pull, Push, Request, Rollback
from edge_ne.trainer.core.errors import EdgeNeError

_NONCE_BYTES = 16
_OUTCOMES_KEPT = 20

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    request: Request
    result: Future[Switch | Answer]


class Fleet(Service):
    """Answers each request at once. Slow work is one job at a time, which the sender asks after."""

    name = "the fleet service"

    def __init__(self, daemon: Host) -> None:
        self._daemon, self._folder, self._models = daemon, daemon.folder, daemon.folder / MODELS
        self.topics = [daemon.topic(protocol.REQUESTS)]
        self._trusted = []
        if daemon.config.trust:
            from edge_ne.firmware_bridge.transfer import keys

            self._trusted = [keys.load_public_key(Path(path)) for path in daemon.config.trust]
            keep_secret(daemon.folder / KEY_FILE, keys.new_private_key())
            self._key = keys.load_private_key(daemon.folder / KEY_FILE)
        self._nonce = os.urandom(_NONCE_BYTES)
        self._thread = ThreadPoolExecutor(1, "fleet")
        self._job: _Job | None = None
        self._outcomes: dict[str, Answer] = {}
        sweep(self._models, self._site)

    def handle(self, delivery: Delivery) -> None:
        daemon, message = self._daemon, delivery.message
        if message.retained:
            return
        try:
            request, signer = protocol.verify(message.payload, self._trusted, daemon.device)
        except BadInputError as error:
            daemon.reject(message.topic, str(error))
            payload = protocol.unsigned_refusal(str(error), message.payload)
        else:
            payload = protocol.sign_answer(self._answer(request), message.payload, signer, self._key)
        daemon.connection.publish(daemon.topic(protocol.ANSWERS), payload, qos=0)

    def tick(self) -> None:
        if not self._job or not self._job.result.done():
            return
        (request, future), self._job = self._job, None
        if error := future.exception():
            outcome = self._refuse(request, error)
        elif isinstance(result := future.result(), Answer):
            outcome = result
        else:
            outcome = self._switch(request, result)
        self._outcomes = dict([*self._outcomes.items(), (request.operation, outcome)][-_OUTCOMES_KEPT:])

    def close(self) -> None:
        self._thread.shutdown()

    def _answer(self, request: Request) -> Answer:
        answer = Answer("stale")
        if request.nonce == self._nonce:
            self._nonce = os.urandom(_NONCE_BYTES)
            self._daemon.commit()  # A copy must hold no event that a crash could take back.
            try:
                answer = self._carry_out(request)
            except (EdgeNeError, OSError) as error:
                answer = self._refuse(request, error)
        model, student = _in_use(self._site.model), _in_use(self._site.student)
        return replace(answer, nonce=self._nonce, floor=self._site.floor, model=model, student=student)

    def _carry_out(self, request: Request) -> Answer:
        command = request.command
        if isinstance(command, Hello):
            return Answer("done")
        if isinstance(command, Pull) and command.copy:
            size = protocol.chunk_size(self._daemon.connection.room(self._daemon.topic(protocol.ANSWERS)))
            return Answer("done", data=copies.read_chunk(self._folder, command.copy, command.offset)[:size])
        if request.operation in self._outcomes:
            return self._outcomes[request.operation]
        if self._job:
            return Answer("working")
        if isinstance(command, Push):
            return self._push(request, command)
        if isinstance(command, Rollback):
            return self._rollback(request, command)
        return self._pull(request)

    def _push(self, request: Request, push: Push) -> Answer:
        manifest, site, limit = push.manifest, self._site, self._daemon.config.limits.model_bytes
        if InUse(manifest.version, manifest.sha256) in (_in_use(site.model), _in_use(site.student)):
            return Answer("done")
        if manifest.version <= site.floor:
            raise EdgeNeError(
                f"version {manifest.version} is not newer than {site.floor}, which the device has had: "
                "give a higher --version, or none"
            )
        if manifest.size > limit:
            raise EdgeNeError(
                f"the file is too large, at {manifest.size:,} bytes against the device's limit of {limit:,}: "
                "export with --max-size, or raise limits.model_bytes"
            )
        held = Incoming(self._models, manifest).receive(push)
        if not push.offset == held == manifest.size:
            return Answer("more", size=held)
        return self._prepare(request, changes.prepare_push, manifest)

    def _rollback(self, request: Request, rollback: Rollback) -> Answer:
        installed = self._site.student if rollback.student else self._site.model
        if not installed or installed.version != rollback.version:
            return Answer("done")
        if rollback.student:
            return self._start(
                request, partial(changes.prepare_student_rollback, self._folder, self._site.previous_student)
            )
        return self._prepare(request, changes.prepare_rollback, self._site.previous_model)

    def _pull(self, request: Request) -> Answer:
        state, zone = self._daemon.view.own_learning(), self._site.timezone

        def copy() -> Answer:
            path = copies.keep_copy(self._folder, state)
            log.info("made a copy of the learning for a pull")
            return Answer("done", copy=path.name, size=path.stat().st_size, timezone=zone)

        return self._start(request, copy)

    @property
    def _site(self) -> Site:
        return self._daemon.view.site()

    def _prepare(self, request: Request, prepare: Callable[..., Switch], subject: object) -> Answer:
        frozen = self._daemon.view.own_learning().knowledge
        return self._start(request, partial(prepare, self._folder, self._daemon.config, frozen, subject))

    def _start(self, request: Request, work: Callable[[], Switch | Answer]) -> Answer:
        self._job = _Job(request, self._thread.submit(work))
        return Answer("working")

    def _switch(self, request: Request, switch: Switch) -> Answer:
        try:
            self._daemon.send(switch)
        except OvertakenError as error:
            return self._refuse(request, error)
        model, student = (each.version if each else "none" for each in (self._site.model, self._site.student))
        log.info("switched: the model's version is %s, and the pushed student's %s", model, student)
        return Answer("done")

    def _refuse(self, request: Request, error: BaseException) -> Answer:
        reason = str(error) if isinstance(error, EdgeNeError | OSError) else repr(error)
        if isinstance(request.command, Push) and not self._job:
            partial_file = Incoming(self._models, request.command.manifest).path
            reason = reason.replace(str(partial_file), "the file")
            if partial_file.exists():
                partial_file.unlink()
            sweep(self._models, self._site)
        log.warning("refused a %s: %s", type(request.command).__name__.lower(), reason)
        return Answer("refused", reason)


def _in_use(installed: Installed | None) -> InUse | None:
    return InUse(installed.version, installed.sha256) if installed else None

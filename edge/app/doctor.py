"""Checking that a device can run edge-ne, by really doing each thing that the daemon will do."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal
from uuid import uuid4

import msgspec

from edge_ne.edge.config import Config, load_config
from edge_ne.edge.engine.state import State
from edge_ne.edge.priors import PriorModel
from edge_ne.edge.services.notify.targets import Job, Level, Outgoing, Target, find_targets
from edge_ne.edge.storage.database import FILE_NAME
from edge_ne.edge.storage.store import Store
from edge_ne.export.runtime import INSTALL_HINT, available_providers, open_scorer, runtime_problem
from edge_ne.firmware_bridge.instants import CLOCK_FIX
from edge_ne.firmware_bridge.mqtt.address import Address, device_topic
from edge_ne.firmware_bridge.mqtt.connection import Connection, RefusedError
from edge_ne.firmware_bridge.mqtt.problems import problems_of
from edge_ne.firmware_bridge.translate.translator import Translator
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.timetext import format_instant, say_duration
from edge_ne.trainer.embedding.spectrum import log_frequencies

_EARLIEST_PLAUSIBLE = 1_767_225_600  # 2026, before which edge-ne did not exist.
_TOLERATED_SETBACK = 60
_ECHO_PATIENCE = 5
_LEAST_FREE, _COMFORTABLY_FREE = 20e6, 500e6
_SLOW_COMMIT = 0.25
_GPU_SIGNS = (Path("/etc/nv_tegra_release"), Path("/proc/driver/nvidia"))
_GPU_FIX = "install the onnxruntime-gpu that matches this JetPack or CUDA, as docs/install.md shows"


class Check(msgspec.Struct, frozen=True):
    """The daemon works despite a `warning`. Whatever is not `ok` has a fix."""

    name: str
    outcome: Literal["ok", "skipped", "warning", "failed"]
    detail: str
    fix: str | None = None


def examine(
    folder: Path | None,
    broker: str | None,
    path: Path | None,
    provider: str | None,
    notify: Sequence[str] = (),
    *,
    send_test: bool = False,
) -> Iterator[Check]:
    """Each check as it finishes. Nothing is changed, and no broker is contacted unless one is named."""
    config, state = Config(), None
    if path:
        try:
            config = load_config(path)
            Settings(**config.learning.given())
            Translator(config.source, zone=config.zone)
            yield Check("config", "ok", f"{path} is valid")
        except (EdgeNeError, OSError) as error:
            config = Config()
            yield Check("config", "failed", str(error), "correct the file; the other checks use the defaults")
    if folder and os.path.isfile(folder / FILE_NAME):  # noqa: PTH113 - Path's raises on a forbidden folder
        try:
            with Store(folder) as store:
                state = store.open_state(config)
                problems = dict.fromkeys((*store.problems, *store.last_problems()))
            yield Check("state", "ok", f"{folder} loads, with {state.knowledge.events:,} events")
            yield from (
                Check("daemon", "failed" if each.grave else "warning", each.cause, each.fix)
                for each in problems
            )
        except EdgeNeError as error:
            yield _failure("state", error, "check --state")
    settings = state.knowledge.settings if state else Settings(**config.learning.given())
    yield (runtime := check_runtime())
    if runtime.outcome != "failed":
        yield from check_providers(provider or config.provider, settings)
        yield check_priors()
    device = config.device or (state and state.site.device) or "doctor"
    yield check_broker(broker or config.broker, device, Translator(config.source).all_filters)
    yield from check_notifications(notify or config.notify_urls, device, send_test=send_test)
    yield check_clock(state)
    yield check_disk(folder)


def _failure(name: str, error: EdgeNeError, fallback: str) -> Check:
    """The project's errors read `cause: fix`."""
    cause, _, fix = str(error).rpartition(": ")
    return Check(name, "failed", cause, fix) if cause else Check(name, "failed", fix, fallback)


def check_runtime() -> Check:
    builds = {
        package.name: package.version
        for package in distributions()
        if (package.name or "").lower().startswith("onnxruntime")
        and any(file.parts == ("onnxruntime", "__init__.py") for file in package.files or ())
    }
    found = " and ".join(f"{name} {version}" for name, version in sorted(builds.items()))
    reinstall = (
        f"run `pip uninstall {' '.join(sorted(builds)) or 'onnxruntime'}`, then install just one build"
    )
    if len(builds) > 1:
        return Check("runtime", "failed", f"{found} have overwritten each other's files", reinstall)
    if problem := runtime_problem():
        return Check("runtime", "failed", problem.cause, problem.fix)
    if not (providers := available_providers()):
        return Check("runtime", "warning", "ONNX Runtime is not installed", INSTALL_HINT)
    if providers == ["cpu"] and any(sign.exists() for sign in _GPU_SIGNS):
        return Check("runtime", "warning", f"{found} cannot use this machine's NVIDIA GPU", _GPU_FIX)
    return Check("runtime", "ok", f"{found or 'ONNX Runtime'} on Python {sys.version.split()[0]}")


def check_providers(wanted: str, settings: Settings) -> Iterator[Check]:
    """Under `auto`, go down the providers as the daemon would, to the first that works."""
    for name in [*available_providers(), "numpy"] if wanted == "auto" else [wanted]:
        try:
            open_scorer(settings, log_frequencies(settings), name, threads=1)
        except EdgeNeError as error:
            fix = _GPU_FIX if name in ("cuda", "tensorrt") else "reinstall ONNX Runtime"
            if wanted == "auto":
                yield Check("provider", "warning", str(error), fix)
            else:
                yield Check("provider", "failed", str(error), f"leave the provider out, or {fix}")
        else:
            proof = "does the decoding" if name == "numpy" else "ran a real inference and agrees with NumPy"
            yield Check("provider", "ok", f"{name} {proof}")
            return


def check_priors() -> Check:
    try:
        PriorModel.load().self_test()
    except EdgeNeError as error:
        return Check("priors", "warning", str(error), "reinstall edge-ne with the cpu or gpu extra")
    return Check("priors", "ok", "the typical-time model passes its self-test")


def check_broker(url: str | None, device: str, filters: Sequence[str] = ()) -> Check:
    if not url:
        return Check("broker", "skipped", "no broker was named", "give --broker mqtt://host:1883 to test one")
    try:
        address, topic = Address.parse(url), device_topic(device, "doctor")
    except EdgeNeError as error:
        return _failure("broker", error, "correct --broker")
    try:
        with Connection(address, [topic, *filters]) as connection:
            took = _round_trip(connection, topic)
            problems = sorted(problems_of(connection), key=lambda problem: not problem.grave)
    except RefusedError as error:
        return _failure("broker", error, "correct the URL")
    except EdgeNeError as error:
        return Check(
            "broker", "failed", str(error), "start the broker, and check its listener and any firewall"
        )
    if took is None:
        fix = f"let this user read and write {device_topic(device, '#')} in the broker's ACL"
        return Check("broker", "failed", f"{address} did not return a message sent to {topic}", fix)
    if problems:
        return Check(
            "broker", "failed" if problems[0].grave else "warning", problems[0].cause, problems[0].fix
        )
    return Check("broker", "ok", f"{address} returned a message in {1000 * took:.0f} ms")


def check_notifications(urls: Collection[str], device: str, *, send_test: bool) -> Iterator[Check]:
    try:
        targets, problems = find_targets(urls)
    except EdgeNeError as error:
        yield Check("notify", "failed", *str(error).split(": ", 1))
        return
    yield from (Check("notify", "failed", each.cause, each.fix) for each in problems)
    if send_test and not urls:
        yield Check("notify", "failed", "there is nowhere to send a test", "give --notify URL, or --config")
    for target in targets:
        if not send_test:
            yield Check("notify", "skipped", f"{target.name} is well formed", "give --send-test to try it")
        elif cause := _send_test(target, device):
            yield Check(
                "notify", "failed", f"{target.name} took no test, as {cause}", "check its host and secrets"
            )
        else:
            yield Check("notify", "ok", f"{target.name} has taken a test")


def _send_test(target: Target, device: str) -> str | None:
    """An on-call service is sent an incident and its end, since it may drop anything else in silence."""
    title, body = f"{device}: a test from edge-ne", "Incidents will be told here."
    levels: tuple[Level, ...] = ("failure", "success") if target.has_incidents else ("info",)
    tests = (Outgoing(title, body, level, f"edge-ne-{device}-test") for level in levels)
    return next(filter(None, (Job.sending(test, target).answer() for test in tests)), None)


def _round_trip(connection: Connection, topic: str) -> float | None:
    marker, started = uuid4().hex.encode(), time.monotonic()
    connection.publish(topic, marker)
    while time.monotonic() - started < _ECHO_PATIENCE:
        deliveries = connection.poll(0.1)
        connection.acknowledge(deliveries)
        if any(message.payload == marker for message, *_ in deliveries):
            return time.monotonic() - started
    return None


def check_clock(state: State | None) -> Check:
    now = time.time()
    reading = f"it reads {format_instant(now)[:19]}Z"
    if now < _EARLIEST_PLAUSIBLE:
        return Check("clock", "failed", f"{reading}, so it has not been set", CLOCK_FIX)
    if state and (setback := state.heard - now) > _TOLERATED_SETBACK:
        return Check(
            "clock", "failed", f"{reading}, {say_duration(setback)} before the daemon last ran", CLOCK_FIX
        )
    try:
        command = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
        answer = subprocess.run(
            command, capture_output=True, text=True, timeout=5, check=False
        ).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        answer = ""
    if answer == "no":
        return Check("clock", "warning", f"{reading}, and is not synchronised", CLOCK_FIX)
    synchronised = "is synchronised" if answer == "yes" else "timedatectl cannot say if it is synchronised"
    return Check("clock", "ok", f"{reading}, and {synchronised}")


def check_disk(folder: Path | None) -> Check:
    """Write and sync a nameless file where the state is or will be, or else in the working folder."""
    target = (folder or Path()).absolute()
    try:
        target = next(each for each in (target, *target.parents) if each.exists())
        free, started = shutil.disk_usage(target).free, time.monotonic()
        with TemporaryFile(dir=target, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        fix = "choose a folder that this user can write with --state, or change its owner"
        return Check(
            "disk", "failed" if folder else "warning", f"cannot write in {target}: {error.strerror}", fix
        )
    took = time.monotonic() - started
    detail = f"{target} has {free / 1e6:,.0f} MB free, and a commit takes {1000 * took:.0f} ms"
    if free < _COMFORTABLY_FREE:
        fix = "free some space, or put --state on a larger disk"
        return Check("disk", "failed" if free < _LEAST_FREE else "warning", detail, fix)
    if took > _SLOW_COMMIT:
        return Check("disk", "warning", detail, "put --state on an SSD or eMMC rather than a slow SD card")
    return Check("disk", "ok", detail)

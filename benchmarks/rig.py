"""Private brokers and real `edge-ne serve` processes, on loopback, for benchmarks and tests."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from edge_ne.edge.storage.store import Store
from edge_ne.firmware_bridge.mqtt.address import Address
from edge_ne.firmware_bridge.mqtt.broker import free_port
from edge_ne.trainer.core.errors import EdgeNeError

_T = TypeVar("_T")

MOSQUITTO = os.environ.get("EDGE_NE_MOSQUITTO") or shutil.which(
    "mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
)
NATS = shutil.which("nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
EDGE_NE = [sys.executable, "-m", "edge_ne"]
ROOMY = "allow_anonymous true\nmax_queued_messages 1000000"
"""Settings under which mosquitto drops nothing that a benchmark sends."""


def until(condition: Callable[[], _T], timeout: float = 60) -> _T:
    """Wait for a truthy result, and give it."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {timeout} s")
        time.sleep(0.02)
    return result


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Usage(NamedTuple):
    """What Linux says that a process has used: seconds, and bytes."""

    cpu: float
    resident: int
    peak_resident: int
    written: int

    @classmethod
    def of(cls, pid: int) -> "Usage":
        folder = Path("/proc", str(pid))
        lines = (folder / "status").read_text().splitlines() + (folder / "io").read_text().splitlines()
        fields = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
        ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
        resident, peak = (1024 * int(fields[name][0]) for name in ("VmRSS", "VmHWM"))
        return cls(
            sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), resident, peak, int(fields["write_bytes"][0])
        )


class _Process:
    process: subprocess.Popen[bytes]

    def stop(self, how: int = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self) -> None:
        self.stop(signal.SIGKILL)


class _Broker(_Process):
    _command: list[str]

    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.address = Address.parse(self.url)

    def start(self) -> None:
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        until(lambda: is_listening(self.port))


class Mosquitto(_Broker):
    """Starts at once, and keeps its sessions across a clean `stop` and `start`."""

    def __init__(self, folder: Path, extra: str = "allow_anonymous true") -> None:
        if not MOSQUITTO:
            raise EdgeNeError("this needs mosquitto: install it, or give its path in EDGE_NE_MOSQUITTO")
        super().__init__()
        config = folder / f"mosquitto-{self.port}.conf"
        config.write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{extra}\nlog_dest none\n"
            f"persistence true\npersistence_location {folder}/\npersistence_file {self.port}.db\n"
        )
        self._command = [MOSQUITTO, "-c", str(config)]
        self.start()

    @property
    def version(self) -> str:
        help_text = subprocess.run(
            [self._command[0], "-h"], capture_output=True, text=True, check=False
        ).stdout
        return help_text.splitlines()[0].split()[-1]


class Nats(_Broker):
    """nats-server, which shares no code with mosquitto. It speaks MQTT 3.1.1, and keeps sessions on disk."""

    def __init__(self, folder: Path) -> None:
        if not NATS:
            raise EdgeNeError("this needs nats-server: install it")
        super().__init__()
        config = folder / f"nats-{self.port}.conf"
        config.write_text(
            f'server_name: rig\nlisten: "127.0.0.1:-1"\njetstream {{ store_dir: "{folder}/{self.port}" }}\n'
            f'mqtt {{ listen: "127.0.0.1:{self.port}", ack_wait: "3s" }}\n'
        )
        self._command = [NATS, "--config", str(config)]
        self.version = subprocess.check_output([NATS, "--version"], text=True).split()[-1]
        self.start()


class Serve(_Process):
    def __init__(self, state: Path, *options: object, device: str = "dev") -> None:
        self.state, self.device = state, device
        self.arguments = ["serve", "--state", str(state), "--device", device, *map(str, options)]
        self._log = state.parent / f"{state.name}.log"

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def usage(self) -> Usage:
        return Usage.of(self.process.pid)

    @property
    def events(self) -> int:
        """How many it has put on disk."""
        with Store(self.state) as store:
            return store.totals().events

    def launch(self) -> None:
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*EDGE_NE, *self.arguments], stdout=log, stderr=log)

    def wait_until_listening(self) -> None:
        until(lambda: "listening to" in self.log or self.process.poll() is not None)
        if self.process.poll() is not None:
            raise EdgeNeError(f"the daemon has ended: {self.log}")

    def start(self) -> "Serve":
        self.launch()
        self.wait_until_listening()
        return self

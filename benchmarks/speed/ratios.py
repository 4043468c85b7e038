"""Every speed ratio in one run."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import msgspec

from edge_ne.benchmarks.paper.knowledge_graph import read_graph
from edge_ne.benchmarks.plots import panels
from edge_ne.benchmarks.rig import MOSQUITTO
from edge_ne.benchmarks.speed.kernels import Ratio, learning_speed, query_speed, scan_speed, update_speed
from edge_ne.benchmarks.speed.serving import Serving, serving_speed

_SERVING_TARGET = 0.7


class Speed(msgspec.Struct):
    """`skipped` says what could not be measured here, and why."""

    ratios: list[Ratio] = []
    serving: Serving | None = None
    skipped: list[str] = []


def run_speed(
    data: Path | None, types: int, messages: int, provider: str, doing: Callable[[str], None]
) -> Speed:
    speed = Speed()
    doing("Kernels")
    if data is None:
        speed.skipped.append("learning and scoring a knowledge graph: give its folder with --data")
    else:
        graph = read_graph(data)
        if find_spec("torch"):
            speed.ratios.append(learning_speed(graph))
        else:
            speed.skipped.append("the paper's trainer: it needs the `train` extra")
        speed.ratios.append(query_speed(graph, provider))
    speed.ratios += [update_speed(types), scan_speed(types, provider), scan_speed(10 * types, provider)]
    if not MOSQUITTO:
        speed.skipped.append("serving: it needs mosquitto")
        return speed
    doing("Serving")
    speed.serving = serving = serving_speed(types, messages)
    speed.ratios.append(
        Ratio(
            work=f"Serving {messages:,} messages at QoS 1, durably, with discovery running",
            against="a paho subscriber that does nothing",
            seconds=messages / serving.serve_rate,
            baseline_seconds=messages / serving.bare_rate,
            ratio=serving.serve_rate / serving.bare_rate,
            target=_SERVING_TARGET,
        )
    )
    return speed


def plot_speed(speed: Speed, path: Path) -> None:
    with panels(path) as (axes,):
        axes.barh(
            [each.work[:32] for each in speed.ratios], [each.ratio / each.target for each in speed.ratios]
        )
        axes.axvline(1, color="black")
        axes.set(xlabel="Measured ratio over its target")

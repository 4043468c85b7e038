"""Small sites whose events are known, and the plain sums to check a fleet's against."""

import csv
import shutil

import numpy as np

from edge_ne.edge.config import Config, Learning
from edge_ne.edge.engine.commands import SwitchModel
from edge_ne.edge.engine.state import Installed
from edge_ne.edge.offline.train import train
from edge_ne.edge.storage.opening import start_engine
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.export.model import load_model
from edge_ne.export.writer import write_model
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.embedding.spectrum import Spectrum, log_frequencies

START = 1_600_000_000


def quiet(*_):
    pass


def pairs(count, body="pump", head="full", lag=600, seed=0, start=START):
    """`head` follows each `body`. No two of one name are close enough to merge."""
    rng = np.random.default_rng(seed)
    times = start + rng.integers(2000, 20_000, count).cumsum()
    lags = np.rint(lag * rng.lognormal(0, 0.02, count))
    return [
        event
        for time, each in zip(times.tolist(), lags.tolist(), strict=True)
        for event in (Event(body, time), Event(head, time + each))
    ]


def write_log(path, events):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("event", "time"), *(event[:2] for event in events)])
    return path


def trained(folder, *logs, **learning):
    """A state that has learned these logs, which are paths or lists of events."""
    paths = [
        write_log(folder.with_suffix(f".{index}.csv"), log) if isinstance(log, list) else log
        for index, log in enumerate(logs)
    ]
    train(paths, folder, Config(provider="numpy", learning=Learning(**learning)), FileOptions(), quiet)
    return folder


def exported(state, path, **options):
    write_model(state.knowledge, state.rules, path, **options)
    return path


def install(folder, path=None):
    """Put a model that shares no origin with a state under it, or none."""
    with Store(folder, write=True) as store:
        store.models.mkdir(exist_ok=True)
        model = path and load_model(shutil.copy(path, store.models))
        engine = start_engine(store.load(), Config(provider="numpy"))
        engine.obey(SwitchModel(path and Installed(path.name, 1), model, None, engine.scorer))
        Recorder(store, engine).write(engine.take())
    return read_state(folder)


def assert_counted_once(knowledge, events):
    """The table is the plain sum over exactly these events."""
    names = sorted({event.name for event in events})
    omega = Spectrum(log_frequencies(knowledge.settings)).omega
    omega = omega[knowledge.model.columns] if knowledge.model else omega
    table = knowledge.table(names)
    assert (knowledge.events, knowledge.names()) == (len(events), names)
    for name, sums, count in zip(names, table.sums, table.counts, strict=True):
        times = np.array([event.time for event in events if event.name == name], np.float64)
        assert count == len(times)
        # One event more or less would move every sum by 1.
        assert np.abs(sums - np.exp(-1j * np.outer(times, omega)).sum(axis=0)).max() < 0.05


def publish(observer, events, topic="events/test"):
    observer.publish(topic, [{"event": event.name, "time": event.time} for event in events])

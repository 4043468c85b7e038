"""The pulled form of a state, and what it tells of a model that comes back."""

import gzip
import io
import random

import msgspec
import numpy as np
import pytest

from edge_ne.edge.engine.state import State
from edge_ne.edge.storage.copies import read_copy, write_copy
from edge_ne.export.model import load_model
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery.search import discover
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.memory.outages import SITE
from tests.edge.fleet.sites import assert_counted_once, exported, pairs

SETTINGS = Settings(dim=16)
EVENTS = pairs(2000)


def findings(state):
    return discover(
        state.knowledge, NumpyScorer(state.knowledge.settings, state.knowledge.omega), state.learned
    )


def learned(events):
    knowledge = Knowledge(SETTINGS, keep=50)
    for event in events:
        knowledge.learn(event)
    return State(knowledge)


def copied(state):
    file = io.BytesIO()
    write_copy(state, file)
    return file.getvalue()


@pytest.fixture(scope="module")
def content():
    keyed = [event._replace(key=str(index // 2)) for index, event in enumerate(pairs(8, "job", "done"))]
    state = learned(EVENTS[:1100] + keyed)
    state.knowledge.outages.begin(SITE, state.knowledge.newest - 5)
    state.learned = findings(state).rules
    return copied(state)


def test_a_copy_holds_the_same_learning():
    assert_counted_once(read_copy(io.BytesIO(copied(learned(EVENTS)))).knowledge, EVENTS)


def test_a_cut_or_changed_copy_is_refused(content):
    for place in range(10, len(content), 53):
        for damaged in (
            content[:place],
            content[:place] + bytes([content[place] ^ 255]) + content[place + 1 :],
        ):
            with pytest.raises(EdgeNeError):
                read_copy(io.BytesIO(damaged))


def test_a_record_past_the_limit_is_refused_unread():
    with pytest.raises(EdgeNeError, match="limit"):
        read_copy(io.BytesIO(gzip.compress(b"edge-ne copy 1\n\xff\xff\xff\xff")))


def places(value):
    keys = value if isinstance(value, dict) else range(min(len(value), 8)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_forged_copy_is_refused_or_fit_for_use(content):
    stream, rng, records, used = io.BytesIO(gzip.decompress(content)), random.Random(0), [], 0
    tag = stream.readline()
    while prefix := stream.read(4):
        records.append(stream.read(int.from_bytes(prefix, "big")))
    odd = [
        None,
        -1,
        0,
        1,
        2**62,
        2**64 - 1,
        0.0,
        1e300,
        float("nan"),
        "",
        "\x1b[2J",
        b"",
        b"\xff" * 8,
        [],
        {},
    ]
    for _ in range(500):
        values = [msgspec.msgpack.decode(record) for record in records]
        holder, key = rng.choice(list(places(values)))
        holder[key] = rng.randbytes(len(holder[key])) if isinstance(holder[key], bytes) else rng.choice(odd)
        frames = (len(each).to_bytes(4, "big") + each for each in map(msgspec.msgpack.encode, values))
        try:
            state = read_copy(io.BytesIO(gzip.compress(tag + b"".join(frames), 0)))
        except EdgeNeError:
            continue
        used += 1
        assert np.isfinite(state.knowledge.table(state.knowledge.names()).sums).all()
        assert all(rule.sentence().isprintable() for rule in findings(state).rules)
    assert 20 < used < 250


def come_back(tmp_path):
    """A device that has been pulled from, the copy that it kept, and the model made of that."""
    device = learned(EVENTS[:1000])
    pulled = read_copy(io.BytesIO(copied(device)))
    return device.knowledge, pulled.knowledge.own, load_model(exported(pulled, tmp_path / "m.onnx"))


def test_only_the_kept_copy_serves_once_the_onsets_are_no_longer_listed(tmp_path):
    knowledge, pulled, model = come_back(tmp_path)
    for event in EVENTS[1000:]:
        knowledge.learn(event)
    with pytest.raises(EdgeNeError, match="pull from the device again"):
        knowledge.find_overlap(model)
    knowledge.model, knowledge.overlap = model, knowledge.find_overlap(model, pulled)
    assert_counted_once(knowledge, EVENTS)


def test_a_type_forgotten_since_the_pull_is_not_taken_away_again(tmp_path):
    knowledge, pulled, model = come_back(tmp_path)
    knowledge.forget("pump")
    for event in EVENTS[1000:1010]:
        knowledge.learn(event)
    knowledge.model, knowledge.overlap = model, knowledge.find_overlap(model, pulled)
    assert_counted_once(knowledge, EVENTS[:1010])

"""Damage is noticed, a backup is whole, and a folder that cannot be written can be read."""

import os
import random
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import pytest

from edge_ne import EdgeNeError
from edge_ne.edge.config import Config
from edge_ne.edge.engine.state import Installed
from edge_ne.edge.storage.backup import back_up
from edge_ne.edge.storage.opening import start_engine
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.trainer.core.events import Event
from tests.edge.fleet.sites import START, pairs, trained
from tests.live import command

CONFIG = Config(provider="numpy")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("damage") / "state", pairs(60), dim=16)


@pytest.fixture
def state(original, tmp_path):
    return shutil.copytree(original, tmp_path / "state")


@contextmanager
def writing(folder, count):
    """A writer that has committed this many more events, one at a time, and is still open."""
    with Store(folder, write=True) as store:
        engine = start_engine(store.open_state(CONFIG), CONFIG)
        recorder = Recorder(store, engine)
        for number in range(count):
            engine.hear(Event("bell", 2.0 * START + 100 * number), 2.0 * START + 100 * number)
            recorder.write(engine.take())
        yield


def contents(folder):
    state = read_state(folder)
    histories = [
        (name, each.events, each.times)
        for origin in state.knowledge.origins
        for name, each in origin.histories.items()
    ]
    rows = sorted((str(place), msgspec.msgpack.encode(row)) for place, row in state.ledger.rows())
    return histories, rows, state.site, state.learned, state.rejected, state.heard, state.knowledge.events


def test_a_flipped_bit_is_refused_or_changes_nothing(state):
    with writing(state, 5):
        pass
    path, right, chance, refused = state / "state.db", contents(state), random.Random(1), 0
    whole = path.read_bytes()
    in_use = [place for place, byte in enumerate(whole) if byte]
    for place in chance.sample(in_use, int(os.environ.get("EDGE_NE_FLIPS", "300"))):
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << chance.randrange(8)]) + whole[place + 1 :]
        )
        try:
            found = contents(state)
        except EdgeNeError:
            refused += 1
        else:
            assert found == right, place
    assert refused > 100


@pytest.mark.parametrize(
    ("harm", "cause"), [(Path.unlink, "is gone"), (lambda path: path.write_bytes(b""), "is empty")]
)
def test_an_empty_or_missing_database_does_not_start_afresh(state, harm, cause):
    harm(state / "state.db")
    with pytest.raises(EdgeNeError, match=cause):
        Store(state, write=True)


def test_events_lost_with_the_write_ahead_log_are_counted(state, tmp_path):
    with writing(state, 50):
        killed = shutil.copytree(state, tmp_path / "killed", ignore=shutil.ignore_patterns("*-shm"))
    log = bytearray((killed / "state.db-wal").read_bytes())
    log[len(log) * 3 // 4] ^= 1
    (killed / "state.db-wal").write_bytes(log)
    with Store(killed, write=True) as store:
        lost = 170 - store.open_state(CONFIG).knowledge.events
        assert lost
        assert store.problems[0].cause.startswith(f"the last {lost} events")


def test_a_backup_of_a_state_in_use_is_whole_and_goes_on_as_another_origin(state, tmp_path):
    with writing(state, 7):
        assert command("backup", tmp_path / "copy", "--state", state).startswith("Backed up 127 events")
        with pytest.raises(EdgeNeError, match="not an empty folder"):
            back_up(state, tmp_path / "copy")
    origin = read_state(state).knowledge.own.id
    shutil.rmtree(state)
    (tmp_path / "copy").rename(state)
    with Store(state, write=True) as store:
        knowledge = store.open_state(CONFIG).knowledge
        assert (knowledge.events, store.problems) == (127, [])
        assert knowledge.own.id != origin


def test_reading_commands_work_on_a_folder_that_cannot_be_written(original):
    def read():
        asked = ("status",), ("rules",), ("watches",), ("incidents",), ("explain", "pump", "full")
        return [command(*words, "--state", folder) for words in asked]

    with TemporaryDirectory() as scratch:
        folder, user = shutil.copytree(original, Path(scratch, "state")), os.geteuid()
        expected = read()
        for path in (Path(scratch), folder, *folder.iterdir()):
            path.chmod(0o555)
        os.seteuid(user or 65_534)  # Root may write anywhere.
        try:
            assert read() == expected
        finally:
            os.seteuid(user)


def test_a_damaged_student_gives_way_to_the_shipped_one(state, tmp_path):
    known = read_state(state)
    known.site.student = Installed("cut.onnx", 1)
    (tmp_path / "cut.onnx").write_bytes(b"half")
    engine = start_engine(known, CONFIG, tmp_path)
    assert [problem.name for problem in engine.problems()] == ["student"]
    assert not engine.priors.prior("make_breakfast").flat

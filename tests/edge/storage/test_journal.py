import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from edge_ne.edge.config import Config
from edge_ne.edge.storage.opening import start_engine
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store, read_state
from tests.streams import START

CONFIG = Config(provider="numpy")


@given(st.lists(st.tuples(st.integers(0, 3), st.none() | st.integers(0, 9), st.booleans()), max_size=12))
def test_rows_read_the_same_from_the_journal_and_after_a_checkpoint(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("state")
    with Store(folder, write=True) as store:
        state = store.open_state(CONFIG)
        book = state.ledger.table("counts", int)
        store.checkpoint(state)
        for id_, value, is_folded in steps:
            book.pop(id_, None) if value is None else book.update({id_: value})
            store.append(state, [], 0, state.ledger.take_changes())
            if is_folded:
                store.checkpoint(state)
        for ledger in (store.ledger("counts"), read_state(folder).ledger):
            assert list(ledger.table("counts", int).items()) == sorted(book.items())


def test_going_on_listening_is_written_only_now_and_then(tmp_path):
    with Store(tmp_path, write=True) as store:
        engine = start_engine(store.open_state(CONFIG), CONFIG)
        recorder, stored = Recorder(store, engine), []
        for seconds in (0, 5, 19, 21, -60):
            engine.note_listening(START + seconds)
            recorder.write(engine.take())
            stored.append(store.totals().heard - START)
    assert stored == [0, 0, 0, 21, -60]


def test_a_released_state_gets_small_pages_unless_someone_is_reading_it(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "formats" / "1" / "state", tmp_path / "state")
    events = read_state(folder).knowledge.events

    def opened_to_write():
        with Store(folder, write=True) as store:
            assert store.load().knowledge.events == events
        with closing(sqlite3.connect(folder / "state.db")) as db:
            return db.execute("SELECT * FROM pragma_page_size, pragma_journal_mode").fetchone()

    with Store(folder):
        assert opened_to_write() == (4096, "wal")
    assert opened_to_write() == (512, "wal")

import os

import pytest

from edge_ne import Learner
from tests.live import command
from tests.streams import irregular, stream, write_csv


@pytest.fixture
def open_umask():
    old = os.umask(0)
    yield
    os.umask(old)


@pytest.mark.usefixtures("open_umask")
def test_every_way_to_make_a_state_keeps_others_out(tmp_path):
    trained, merged, copied, saved = (tmp_path / name for name in ("trained", "merged", "copied", "saved"))
    trained.mkdir()
    (own := trained / "notes.txt").touch()
    command("train", write_csv(tmp_path / "log.csv", stream(door=irregular(3))), "--state", trained)
    command("merge", trained, "--state", merged)
    command("backup", copied, "--state", trained)
    Learner.load(trained).save(saved)
    paths = [path for folder in (trained, merged, copied, saved) for path in (folder, *folder.iterdir())]
    assert [path for path in paths if path.stat().st_mode & 0o077] == [own]

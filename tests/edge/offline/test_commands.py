"""The commands that need no broker."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from edge_ne.edge.storage.store import read_state
from edge_ne.export.model import load_model
from edge_ne.export.runtime import open_session
from edge_ne.trainer.core.errors import EdgeNeError
from tests.live import command, run
from tests.streams import after, irregular, stream, write_csv

BODIES = irregular(80)
EVENTS = stream(pump=BODIES, full=np.delete(after(BODIES, 300), 60))


@pytest.fixture
def log(tmp_path):
    return write_csv(tmp_path / "log.csv", EVENTS)


@pytest.fixture
def state(tmp_path, log):
    command("train", log, "--state", tmp_path / "state")
    return tmp_path / "state"


def test_what_was_trained_can_be_read(state):
    [status], [[rule]] = (command(name, "--state", state, "--json") for name in ("status", "rules"))
    assert [status[name] for name in ("events", "types", "rules", "rejected")] == [159, 2, 1, 0]
    assert (rule["support"], rule["confidence"], rule["folded_into"]) == (79, 0.9875, None)
    assert "full follows pump after about 5 min" in command("rules", "--state", state)
    assert command("query", "pump", "full", "--state", state).startswith(f"Rule {rule['id']}")
    assert "█" in command("explain", "pump", "full", "--state", state)


def test_pairs_are_answered_in_order_however_they_were_saved(state, tmp_path):
    pairs = tmp_path / "pairs.csv"
    pairs.write_text("\ufeffMy pairs\r\nHead; Body\r\nfull; pump\r\n;\r\npump;full\r\nfull;no\u00a0such\r\n")
    forward, backward, unknown = command("query", "--pairs", pairs, "--state", state, "--json")
    assert forward["lag"] == -backward["lag"] == pytest.approx(300, rel=0.1)
    assert (unknown["body"], unknown["valid"], unknown["score"]) == ("no such", False, None)


def test_a_file_is_learned_once_also_after_it_has_grown(state, log):
    assert command("train", log, "--state", state, "--json")[0]["learned"] == 0
    write_csv(log, EVENTS + stream(pump=[BODIES[-1] + 5000]))
    [trained] = command("train", log, "--state", state, "--json")
    assert (trained["learned"], trained["repeats"], trained["events"]) == (1, 0, 160)


def test_a_copied_state_learns_under_a_new_origin(state, tmp_path):
    copy = shutil.copytree(state, tmp_path / "copy")
    command("train", write_csv(tmp_path / "more.csv", EVENTS[-3:] + stream(door=BODIES[:2])), "--state", copy)
    assert sorted(read_state(copy).knowledge.sequences.values()) == [2, 159]


def test_a_bad_file_leaves_the_state_as_it_was(state, tmp_path):
    (tmp_path / "bad.csv").write_text("colour,size\nred,1\n")
    with pytest.raises(EdgeNeError, match="--time-column"):
        command(
            "train",
            write_csv(tmp_path / "good.csv", stream(door=BODIES)),
            tmp_path / "bad.csv",
            "--state",
            state,
        )
    assert read_state(state).knowledge.events == 159


def test_controls_last_without_a_daemon(state, log, tmp_path):
    command("pin", "pump", "--state", state)
    assert "[pinned]" in command("rules", "--state", state)
    command("forget", "pump", "full", "--state", state)
    command("train", write_csv(tmp_path / "more.csv", stream(door=BODIES[:2])), "--state", state)
    assert command("rules", "--state", state, "--json") == [[]]
    later = irregular(20, seed=3, start=BODIES[-1] + 1000)
    command("train", write_csv(log, stream(pump=later, full=later + 300)), "--state", state)
    assert command("rules", "--state", state, "--json")[0][0]["support"] == 20


def test_backtest_prints_alerts_and_a_calibration_table(log):
    assert [alert["head"] for alert in command("backtest", log, "--json") if alert["kind"] == "overdue"] == [
        "full"
    ]
    assert command("backtest", log, "--json", "--budget", 0) == []
    assert "Calibration error" in command("backtest", log)


def test_a_rule_written_by_hand_alerts_from_the_first_event(tmp_path):
    config = tmp_path / "site.toml"
    config.write_text('[[rule]]\nbody = "oven/hot"\nhead = "oven/cold"\nwithin = "2h"\n')
    log = write_csv(tmp_path / "log.csv", stream(**{"oven/hot": BODIES[:1], "other": BODIES[9:10]}))
    [alert] = command("backtest", log, "--config", config, "--json")
    assert "the config says it comes within 2 h" in alert["message"]


def test_a_written_rule_with_a_name_that_never_comes_is_pointed_out(log, tmp_path, caplog):
    (config := tmp_path / "site.toml").write_text('[[rule]]\nbody = "pmup"\nhead = "full"\nwithin = "2h"\n')
    for arguments in (["backtest", log], ["train", log, "--state", tmp_path / "state"]):
        caplog.clear()
        command(*arguments, "--config", config)
        assert "no event named 'pmup' has been seen; similar names: pump" in caplog.text
    assert "[never heard: pmup]" in command("rules", "--state", tmp_path / "state")
    command("train", write_csv(log, stream(pmup=BODIES[:1])), "--state", tmp_path / "state")
    assert "never heard" not in command("rules", "--state", tmp_path / "state")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--tick", "2s"], "its tick is 1s, not 2s"),
        (["--max-lag", "soon"], "'soon' is not a duration"),
        (["--dim", "2"], "dim must be between"),
        (["--provider", "cuda"], "cuda"),
        (["--timezone", "Mars/Base"], "not a time zone"),
    ],
)
def test_bad_options_are_named(state, log, arguments, cause):
    with pytest.raises(EdgeNeError, match=f"(?i){cause}"):
        command("train", log, "--state", state, *arguments)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[alerts]\nbugdet = 1", "unknown field `bugdet`"),
        ('[alerts]\ngrace = "x"', r"alerts\.grace"),
        ('[alerts]\noff = ["overdew"]', "the kinds are overdue"),
        ("= 1", "line 1"),
    ],
)
def test_a_bad_config_is_named(log, tmp_path, text, cause):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(EdgeNeError, match=cause):
        command("backtest", log, "--config", tmp_path / "site.toml")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("PRAGMA user_version = 99", "has format 99"),
        ("PRAGMA application_id = 7", "another program's"),
        (
            "UPDATE histories SET data = CAST(substr(data, 1, 30) || x'00' || substr(data, 32) AS BLOB)",
            "is damaged",
        ),
    ],
)
def test_a_state_that_cannot_be_trusted_is_refused(state, damage, cause):
    with closing(sqlite3.connect(state / "state.db", isolation_level=None)) as db:
        db.execute(damage)
    with pytest.raises(EdgeNeError, match=cause):
        read_state(state)


def test_errors_exit_with_one_line(state):
    (state / "state.db").write_bytes(b"not a database" * 100)
    done = run("rules", "--state", state, "--json", check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "is damaged" in done.stderr


def test_an_overlapping_log_of_a_chattering_sensor_counts_once(tmp_path):
    events = stream(hall=(irregular(150)[:, None] + np.arange(20)).ravel())
    for name, part in (("first", events[:2500]), ("second", events[200:])):
        [trained] = command(
            "train", write_csv(tmp_path / name, part), "--state", tmp_path / "state", "--json"
        )
    assert (trained["events"], trained["repeats"]) == (3000, 2300)


def test_json_is_utf8_in_any_locale(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    log = write_csv(tmp_path / "log.csv", stream(**{"kjøkken/dør": [BODIES[0]]}))
    assert "kjøkken/dør" in run("preview", log, "--json").stdout


def test_a_follower_of_a_busy_type_is_told_by_query_and_next_from_a_state_and_an_int8_model(tmp_path):
    others = np.random.default_rng(0).uniform(BODIES[0], BODIES[-1], (2, 80))
    events = stream(
        bell=BODIES, dog=np.r_[after(BODIES[:60], 40), others[0]], cat=others[1], once=[BODIES[0] + 9]
    )
    state, model = tmp_path / "busy", tmp_path / "model.onnx"
    command("train", write_csv(tmp_path / "busy.csv", events), "--state", state)
    command("export", "--state", state, "--out", model, "--precision", "int8")
    for source in (["--state", state], ["--model", model]):
        [asked] = command("query", "bell", "dog", *source, "--json")
        assert (asked["follows"], asked["valid"], asked["follow_lag"]) == (
            True,
            False,
            pytest.approx(40, rel=0.1),
        )
        for pair in (["dog", "bell"], ["bell", "cat"], ["bell", "bell"], ["bell", "nobody"]):
            assert not command("query", *pair, *source, "--json")[0]["follows"]
        assert command("next", "bell", *source, "--json") == [[asked]]
        assert command("next", "bell", *source).startswith("dog follows bell after about 4")
        assert "Nothing is known to follow cat" in command("next", "cat", *source)
    with pytest.raises(EdgeNeError, match="similar names: bell"):
        command("next", "bells", "--state", state)

    names = list(load_model(model).rows)
    rows = {"body": np.array([names.index("bell")]), "head": np.array([names.index("dog")])}
    by_graph = open_session(str(model), "cpu").run(["follow_score", "follow_lag"], rows)
    assert np.ravel(by_graph) == pytest.approx([asked["follow_score"], asked["follow_lag"]], abs=0.01)

import os
import pty
import re
import subprocess
from contextlib import suppress

import numpy as np

from edge_ne.benchmarks.rig import EDGE_NE
from edge_ne.benchmarks.speed.backtests import SITES, rules_kept, time_backtest, write_log


def test_a_backtest_ends_with_the_faint_rules_that_train_finds(tmp_path):
    random, rows = np.random.default_rng(0), []
    for pair in range(12):
        bodies = random.uniform(0, 20 * 86_400, 60)
        heads = np.r_[
            bodies[: 7 + pair] + random.normal(600, 40, 7 + pair), random.uniform(0, 20 * 86_400, 60)
        ]
        rows += [(time, f"body{pair}", "") for time in bodies] + [(time, f"head{pair}", "") for time in heads]
    write_log(log := tmp_path / "log.csv", rows)
    kept = rules_kept(log)
    assert kept.at_the_last_event <= kept.at_the_end == kept.trained > 6


def test_another_command_is_timed_on_the_same_log(tmp_path):
    write_log(log := tmp_path / "log.csv", SITES["keys"][0](10))
    timing = time_backtest(log, EDGE_NE)
    assert timing.events == 30
    assert timing.times_as_fast == timing.other_cpu_seconds / timing.cpu_seconds


def test_a_terminal_is_shown_the_progress_and_the_time_left(tmp_path):
    write_log(log := tmp_path / "log.csv", SITES["keys"][0](1000))
    (ours, theirs), shown = pty.openpty(), b""
    terminal = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [*EDGE_NE, "backtest", log, "--json"], stdout=subprocess.DEVNULL, stderr=theirs, env=terminal
    ):
        os.close(theirs)
        with suppress(OSError):  # That is how a terminal says that the other side has gone.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert re.search(rb"Replaying.*\d+%.*\d:\d\d:\d\d", shown)

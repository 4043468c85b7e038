import time
from types import SimpleNamespace

import pytest

from edge_ne.edge.app import doctor
from edge_ne.edge.config import Config
from edge_ne.edge.storage.store import Store
from edge_ne.export import runtime
from edge_ne.firmware_bridge.mqtt.broker import free_port
from edge_ne.trainer.core.settings import Settings
from tests.live import run, run_json


def by_name(checks):
    return {check.name: check for check in checks}


def test_a_sound_device_passes_and_is_left_as_it_was(tmp_path, mosquitto):
    report = run_json("doctor", "--state", tmp_path / "new", "--broker", mosquitto.url, "--provider", "cpu")
    outcomes = {check["name"]: check["outcome"] for check in report["checks"]}
    assert report["ok"]
    assert outcomes.keys() == {"runtime", "provider", "priors", "broker", "clock", "disk"}
    assert outcomes["provider"] == outcomes["broker"] == outcomes["priors"] == "ok"
    assert not (tmp_path / "new").exists()


def test_each_failure_is_printed_with_its_fix(tmp_path):
    (tmp_path / "site.toml").write_text("timezone = 'Mars/Olympus'")
    (tmp_path / "state.db").write_text("not a database, but long enough to be read as one" * 9)
    options = "--config", tmp_path / "site.toml", "--state", tmp_path, "--provider", "abacus"
    done = run("doctor", *options, "--broker", f"mqtt://127.0.0.1:{free_port()}", check=False)
    lines = done.stdout.splitlines()
    failed = {
        line.split()[1]: lines[index + 1] for index, line in enumerate(lines) if line.startswith("failed")
    }
    assert done.returncode == 1
    assert failed.keys() == {"config", "state", "provider", "broker"}
    assert all("fix: " in line for line in failed.values())
    assert "restore a backup" in failed["state"]


def test_no_broker_is_contacted_unless_one_is_named(monkeypatch):
    monkeypatch.setattr(doctor, "Connection", None)
    assert by_name(doctor.examine(None, None, None, "numpy"))["broker"].outcome == "skipped"


def test_a_password_and_an_acl_are_told_apart(tmp_path, start_mosquitto, monkeypatch):
    monkeypatch.setattr(doctor, "_ECHO_PATIENCE", 0.5)
    (tmp_path / "acl").write_text("topic readwrite events/#\n")
    closed = start_mosquitto(extra="allow_anonymous false")
    guarded = start_mosquitto(extra=f"allow_anonymous true\nacl_file {tmp_path / 'acl'}")
    assert "EDGE_NE_PASSWORD" in doctor.check_broker(closed.url, "dev").fix
    assert "edge-ne/dev/#" in doctor.check_broker(guarded.url, "dev").fix


def test_clashing_runtimes_are_found_and_companions_are_not(tmp_path, monkeypatch):
    def install(name, package):
        folder = tmp_path / name / f"{name}-1.20.0.dist-info"
        folder.mkdir(parents=True)
        (folder.parent / package).mkdir()
        (folder.parent / package / "__init__.py").touch()
        (folder / "METADATA").write_text(f"Name: {name.replace('_', '-')}\nVersion: 1.20.0\n")
        (folder / "RECORD").write_text(f"{package}/__init__.py,,\n")
        monkeypatch.syspath_prepend(folder.parent)

    install("onnxruntime_extensions", "onnxruntime_extensions")
    assert doctor.check_runtime().outcome != "failed"
    install("onnxruntime_gpu", "onnxruntime")
    check = doctor.check_runtime()
    assert check.outcome == "failed"
    assert "pip uninstall onnxruntime onnxruntime-gpu" in check.fix


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_listed_but_cannot_run_is_caught(monkeypatch):
    if "cuda" in runtime.available_providers():
        pytest.skip("this runtime really has CUDA")
    for module in (doctor, runtime):
        monkeypatch.setattr(module, "available_providers", lambda: ["cuda", "cpu"])
    assert [check.outcome for check in doctor.check_providers("auto", Settings())] == ["warning", "ok"]
    assert [check.outcome for check in doctor.check_providers("cuda", Settings())] == ["failed"]


def test_a_clock_that_is_unset_set_back_or_adrift_is_caught(tmp_path, monkeypatch):
    with Store(tmp_path / "state", write=True) as store:
        state = store.open_state(Config())
    state.heard = time.time() + 7200
    assert "2 h before the daemon last ran" in doctor.check_clock(state).detail
    (tmp_path / "timedatectl").write_text("#!/bin/sh\necho no\n")
    (tmp_path / "timedatectl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert doctor.check_clock(None).outcome == "warning"
    monkeypatch.setattr(doctor, "time", SimpleNamespace(time=lambda: 40.0))
    assert doctor.check_clock(None).outcome == "failed"


def test_a_disk_that_is_unwritable_or_full_is_caught(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    assert doctor.check_disk(tmp_path / "file" / "state").outcome == "failed"
    monkeypatch.setattr(doctor.shutil, "disk_usage", lambda _: SimpleNamespace(free=1e6))
    assert doctor.check_disk(tmp_path).outcome == "failed"

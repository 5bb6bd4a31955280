import numpy as np
import pytest

from submission_kit.doctor import agreement
from submission_kit.doctor.workloads import WORKLOADS

TWO_DEVICES = """
import tensorflow as tf

halves = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
"""


def test_it_tells_what_the_machine_has(cli, empty_cache):
    told = cli("doctor").stdout
    assert "Computes on      CPU" in told
    assert "GB free" in told
    assert "cp8" in told.partition("to download:")[2]


def test_a_device_that_rounds_differently_fails_the_check(cli, monkeypatch):
    def results(device):
        error = 1e-3 if device == "gpu:0" else 0
        return {"Beam search": np.array([0.1, 5.0]), "BERTScore": np.array([0.1, 1 + error])}

    monkeypatch.setattr(agreement, "_run_on", results)
    done = cli("doctor", "--device", "gpu:0")
    assert done.exit_code == 1
    assert done.stderr.endswith("by over 0.0001: BERTScore.\n")


@pytest.mark.slow
def test_two_logical_devices_agree(cli, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(TWO_DEVICES)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = cli("doctor", "--device", "cpu:1")
    assert done.exit_code == 0, done.stderr
    assert all(name in done.stdout for name in WORKLOADS)
    assert "cpu:1 computes what the CPU does" in done.stdout


@pytest.mark.slow
def test_a_device_that_is_not_there_is_no_success(cli):
    assert "There is no device gpu:3" in cli("doctor", "--device", "gpu:3").stderr

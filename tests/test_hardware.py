"""The choice of devices. No test here needs a GPU: `nvidia-smi` and the card are stand-ins."""

import os
import random
import subprocess
import sys
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from evaluator.errors import InputError
from submission_kit import hardware


@pytest.fixture(autouse=True)
def unprepared(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for name in ("prepare", "cards", "why_unusable"):
        monkeypatch.setattr(hardware, name, cache(getattr(hardware, name).__wrapped__))


@pytest.fixture
def driver(tmp_path, monkeypatch):
    def install(script):
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install


@pytest.fixture
def two_gpus(monkeypatch):
    """What the kit asks of TensorFlow where that lists two GPUs."""
    import tensorflow as tf

    asked = SimpleNamespace(
        visible=[SimpleNamespace(name=n) for n in "ab"], growing=[], exact=False
    )
    stand_ins = {
        "set_memory_growth": lambda gpu, _: asked.growing.append(gpu.name),
        "enable_op_determinism": lambda: setattr(asked, "exact", True),
        "get_device_details": lambda gpu: {},
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(tf.config.experimental, name, stand_in)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: asked.visible)
    monkeypatch.setattr(
        tf.config, "set_visible_devices", lambda gpus, _: setattr(asked, "visible", gpus)
    )
    tf.config.experimental.enable_tensor_float_32_execution(True)
    yield asked
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


@pytest.mark.parametrize(("wanted", "used"), [("", ["a"]), ("2", ["a", "b"]), ("All", ["a", "b"])])
def test_one_gpu_is_used_unless_more_are_asked_for(two_gpus, driver, monkeypatch, wanted, used):
    driver("echo a; echo b")
    monkeypatch.setenv("SUBMISSION_KIT_GPUS", wanted)
    assert hardware.describe()["name"] == ", ".join(used)
    assert (two_gpus.growing, two_gpus.exact) == (used, True)


def test_a_count_of_gpus_that_is_none_is_refused(monkeypatch):
    monkeypatch.setenv("SUBMISSION_KIT_GPUS", "0,1")
    with pytest.raises(InputError, match="Give a number from 1 up, or all"):
        hardware.prepare()


def test_a_card_without_its_libraries_is_named_with_the_cure(driver, monkeypatch, capsys):
    driver("echo NVIDIA L4")
    monkeypatch.setattr(hardware, "distributions", list)
    monkeypatch.setattr(hardware, "_start_tensorflow", lambda wanted: ())
    assert hardware.describe()["unused"].startswith("NVIDIA L4: The CUDA libraries are not")
    assert "NVIDIA L4 cannot be used" in capsys.readouterr().err


def test_a_broken_driver_is_named(driver, capsys):
    driver("echo Driver/library version mismatch; exit 18")
    assert not hardware.has_gpu()
    assert "version mismatch" in capsys.readouterr().err


def python(script, **variables):
    command = [sys.executable, "-c", f"import sys; from submission_kit import hardware; {script}"]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )


def test_describing_a_machine_without_a_card_imports_no_tensorflow():
    script = "print(hardware.describe()['device'], {'keras', 'tensorflow'} & set(sys.modules))"
    assert python(script, PATH="").stdout == "CPU set()\n"


@pytest.mark.slow
def test_tensorflow_starts_in_silence(monkeypatch):
    # An earlier test's import of Keras sets it, and the child would take that for the user's wish.
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    script = (
        "hardware.prepare(); import tensorflow as tf; tf.function(tf.exp, jit_compile=True)(1.0)"
    )
    ended = python(script, PATH="")
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_backend_that_cannot_start_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    (tmp_path / "keras.json").write_text('{"backend": "theano"}')
    error = python("hardware.prepare()", KERAS_HOME=str(tmp_path)).stderr.splitlines()[-1]
    assert all(word in error for word in ("InputError", "theano", "keras.json"))


def test_building_a_network_leaves_the_callers_generators_alone():
    from submission_kit.networks.decoder import building
    from submission_kit.networks.layers import Linear

    kernels = []
    for _ in range(2):
        before = (random.getstate(), np.random.get_state()[1].tolist())
        with building(seed=3):
            kernels.append(Linear(2, 2).get_weights()[0])
        assert (random.getstate(), np.random.get_state()[1].tolist()) == before
        random.random()
    np.testing.assert_array_equal(*kernels)

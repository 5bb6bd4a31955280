"""Forward passes and decoding give the originals' numbers under Keras's JAX backend too."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def under_jax(*arguments):
    pytest.importorskip("jax")
    variables = os.environ | {"KERAS_BACKEND": "jax"}
    return subprocess.run(
        [sys.executable, *arguments], env=variables, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    ("file", "tests"),
    [
        ("test_parity.py", "not gradients"),
        ("test_search.py", ""),
        ("test_saving.py", ""),
        ("test_recurrent.py", "teacher_forcing"),
    ],
)
def test_the_tests_of_inference_pass(file, tests):
    ended = under_jax("-m", "pytest", "-q", Path(__file__).with_name(file), "-k", tests)
    assert ended.returncode == 0, ended.stdout


def test_doctor_checks_all_but_training():
    ended = under_jax("-m", "submission_kit", "doctor", "--device", "cpu:0")
    assert ended.returncode == 0, ended.stderr
    assert "Beam search" in ended.stdout
    assert "Training step" not in ended.stdout


def test_training_is_refused_with_the_cure(tmp_path):
    ended = under_jax(
        "-m", "submission_kit", "run", "cp3", "--data=demo", "--trial", "--out", tmp_path
    )
    assert "Training needs TensorFlow, but Keras uses jax" in ended.stderr
    assert "Traceback" not in ended.stderr

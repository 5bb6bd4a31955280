"""A model that cannot be had, used or held is refused before it is loaded."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

from evaluator.errors import InputError
from submission_kit import hardware, run
from submission_kit.captioners.vlm import requirements


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(hardware, "has_gpu", lambda: False)


@pytest.fixture
def large_preset(tmp_path):
    """Its file declares MedGemma's number of parameters, and holds none."""
    folder = tmp_path / "large"
    folder.mkdir()
    config = {"class_name": "Gemma3Backbone", "config": {"vision_encoder": {"config": {}}}}
    (folder / "config.json").write_text(json.dumps(config))
    with h5py.File(folder / "model.weights.h5", "w") as file:
        file.create_dataset("layers/embedding/vars/0", (43_000, 100_000), "float32")
    return folder


def attempt(folder, tmp_path, **settings):
    return run("vlm", "demo", tmp_path / "out", overrides={"model": str(folder), **settings})


def test_a_cpu_is_refused_with_the_memory_that_the_model_needs(large_preset, tmp_path):
    with pytest.raises(InputError, match=r"4.3 billion .* 34 GB \(17 GB with .* on a GPU"):
        attempt(large_preset, tmp_path)


def test_a_cpu_that_is_allowed_still_needs_the_memory(large_preset, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(requirements, "_gigabytes_of_memory", lambda: 20)
    with pytest.raises(InputError, match="no GPU in use and 20 GB"):
        attempt(large_preset, tmp_path, allow_cpu=True)
    requirements.require_room(4_300_000_000, "bfloat16", needs_gpu=False)
    assert "17 GB. No GPU is in use" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "gemma3_text"}, "text alone"),
        ({"class_name": "Gemma3Backbone", "config": {"vision_encoder": None}}, "text alone"),
        ({"model_type": "llava"}, "kind llava"),
    ],
)
def test_another_kind_of_model_is_refused(large_preset, tmp_path, config, cause):
    (large_preset / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=cause):
        attempt(large_preset, tmp_path)


def test_damaged_weights_are_named(large_preset, tmp_path):
    (large_preset / "model.weights.h5").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"model\.weights\.h5 is damaged"):
        attempt(large_preset, tmp_path)


def test_parameters_are_counted_in_safetensors():
    assert requirements.count_parameters(Path(__file__).parent / "gemma3") == 14_560


def test_the_terms_of_access_are_told_when_medgemma_cannot_be_had(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"(?s)huggingface.co/google/medgemma.*gated.*kaggle"):
        run("vlm", "demo", tmp_path / "out", overrides={"allow_cpu": True})


def test_medgemma_is_not_downloaded_for_a_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("submission_kit.hardware.has_gpu", lambda: False)
    with pytest.raises(InputError, match="not downloaded, as this machine has no GPU"):
        run("vlm", "demo", tmp_path / "out")


def test_the_method_is_imported_without_keras():
    script = "import sys, submission_kit.captioners.vlm.captioner; sys.exit('keras' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0

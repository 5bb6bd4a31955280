"""cp19's five real architectures through OpenVINO, from weight files saved here."""

import subprocess
import sys

import numpy as np
import pytest

from evaluator import read_captions
from evaluator.formats.caption_files import write_captions
from evaluator.results.record import read_result
from submission_kit.datasets.images import load_image
from submission_kit.definitions.graph import resolve_graph
from submission_kit.store.weights import resolve
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.framing import resized
from submission_kit.vision.runtime.engines import openvino_engines

WATCHED_MAIN = """
import sys
contacts = []
events = {"socket.connect", "socket.getaddrinfo", "socket.sendto"}
sys.addaudithook(lambda event, details: event in events and contacts.append(details))
from submission_kit.cli import main
main(standalone_mode=False)
print("contacts:", contacts, "tensorflow:", "tensorflow" in sys.modules)
"""


def watched(*words):
    command = [sys.executable, "-c", WATCHED_MAIN, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_all_five_members_run_from_local_files(demo_copy, tmp_path, monkeypatch):
    from submission_kit.vision.backbones.building import build_encoder

    monkeypatch.delenv("CI", raising=False)  # OpenVINO's telemetry holds back where this is set.
    for split in ("train", "val", "test"):
        table = demo_copy / f"{split}.tsv"
        write_captions(table, dict(list(read_captions(table).items())[:3]))
    run = [
        "run",
        "cp19",
        "--data",
        demo_copy,
        "--out",
        tmp_path / "run",
        "--set",
        "fallback=constant",
    ]
    members = resolve_graph("cp19").root.settings.members
    for member in members:
        name = resolve_graph(member).root.settings.encoder
        model, file = build_encoder(name, None), tmp_path / f"{name}.weights.h5"
        model.layers[-2].save_weights(file)
        run += ["--set", f"{member}.weights={file}"]

    first = watched(*run)
    assert first.endswith("contacts: [] tensorflow: False\n")
    assert watched(*run) == first
    scoring = ("score", tmp_path / "run/test.tsv", demo_copy / "test.tsv")
    for words in (scoring, ("report", tmp_path / "run", "-o", tmp_path / "report.html")):
        assert watched(*words).endswith("contacts: [] tensorflow: False\n")
    record = read_result(tmp_path / "run").record
    assert tuple(record.definition["cp19"].settings["members"]) == members
    assert len(record.weights) == 5

    spec = FeatureSpec(name, str(file))
    pixels = resized(load_image(demo_copy / "images/demo000.jpg"), spec)[None]
    (exported,) = openvino_engines([(spec, resolve(spec.source))], "float32", 1)
    expected = np.asarray(model(pixels.astype("float32")))
    assert exported(pixels) == pytest.approx(expected, abs=1e-4 * float(np.abs(expected).max()))

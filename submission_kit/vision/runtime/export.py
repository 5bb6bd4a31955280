"""Exporting encoders to OpenVINO. It runs in child processes, to give TensorFlow's memory back."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.progress import note
from submission_kit.store.cache import section
from submission_kit.store.folders import ensure_entry, is_intact
from submission_kit.store.keys import export_key
from submission_kit.store.weights import Weights
from submission_kit.vision.encoders import FeatureSpec

Request = tuple[FeatureSpec, Weights]

MODEL_FILE = "encoder.xml"
USER_MISTAKE = 2
# An export keeps one core busy, and takes over a gigabyte.
EXPORTERS = 2
# An export needs no GPU, and must not take its memory.
EXPORTER_VARIABLES = {"CUDA_VISIBLE_DEVICES": "-1", "KERAS_BACKEND": "tensorflow"}


def exported(requests: Sequence[Request], eight_bits: bool) -> list[Path]:
    """Each encoder's model file in the cache, which is written if it is not there."""
    entries, jobs = [], []
    for spec, weights in requests:
        # In 8 bits, DINOv2's features keep a cosine of only 0.95 with the exact ones.
        quantise = eight_bits and not spec.is_transformer
        tools = [version(tool) for tool in ("openvino", "nncf")[: 1 + quantise]]
        key = export_key(spec.short_name, weights.digest, spec.patches, tools)
        entries.append(entry := section("encoders") / f"{spec.short_name}-{key}")
        if not is_intact(entry):
            jobs.append((spec.encoder, str(weights.path), spec.patches, quantise, str(entry)))
    if jobs:
        note(f"Exporting {', '.join(job[0] for job in jobs)} to OpenVINO, once")
        shares = [jobs[first::EXPORTERS] for first in range(min(EXPORTERS, len(jobs)))]
        with ThreadPoolExecutor() as pool:
            list(pool.map(_export_in_child, shares))
    return [entry / MODEL_FILE for entry in entries]


def export(name: str, weights: str, patches: bool, eight_bits: bool, folder: Path) -> None:
    import keras
    import openvino

    from submission_kit.vision.backbones.building import build_encoder

    network, path = build_encoder(name, Path(weights), patches=patches), folder / "float.xml"
    one_image = keras.InputSpec(shape=(1, *network.input_shape[1:]), dtype="float32")
    network.export(str(path), "openvino", verbose=False, input_signature=[one_image])
    keras.backend.clear_session()

    model = openvino.Core().read_model(path, config={"ENABLE_MMAP": False})
    # Keras leaves stray constants among the outputs of attention and EfficientNet.
    for result in model.get_results():
        if list(result.get_output_partial_shape(0)) != [1, *network.output_shape[1:]]:
            model.remove_result(result)
    if eight_bits:
        from submission_kit.vision.runtime.quantising import quantised

        model = quantised(model, name)
    for file in folder.iterdir():
        file.unlink()
    openvino.save_model(model, folder / MODEL_FILE, compress_to_fp16=False)


def _export_in_child(jobs: Sequence[object]) -> None:
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.run(
        command,
        input=json.dumps(jobs),
        capture_output=True,
        text=True,
        env=os.environ | EXPORTER_VARIABLES,
    )
    if child.returncode == USER_MISTAKE:
        raise InputError(child.stdout.strip().splitlines()[-1])
    if child.returncode:
        raise RuntimeError(f"The export to OpenVINO failed:\n{child.stderr}")


if __name__ == "__main__":
    try:
        for *encoder, entry in json.load(sys.stdin):
            ensure_entry(Path(entry), partial(export, *encoder))
    except (InputError, OSError) as error:
        print(f"\n{error}")
        sys.exit(USER_MISTAKE)

"""Four small jobs with seeded random weights, which every device should compute alike.

Run as a module with a device's name and a folder, it writes each job's result and time there.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evaluator.metrics.base import MetricOptions
from submission_kit import hardware

if TYPE_CHECKING:
    from submission_kit.networks.decoder import Decoder

RESULTS_FILE = "results.npz"
BATCH, WORDS, PATCHES, WIDTH, LENGTH = 16, 500, 49, 256, 30

# Takes a generator for its input, and returns the numbers to compare.
Job = Callable[[np.random.Generator], np.ndarray]


def image_encoder(folder: Path) -> Job:
    from submission_kit.vision.backbones.building import build_encoder

    encoder = build_encoder("DenseNet121", None)
    return lambda random: encoder.predict_on_batch(random.uniform(0, 255, (8, 224, 224, 3)))


def training_step(folder: Path) -> Job:
    from submission_kit.networks.training import step
    from submission_kit.networks.training.optimisers import adam

    network = _network()
    take_step = step.training_step(network.cross_entropy, [adam(network.trainable_variables, 1e-4)])

    def job(random: np.random.Generator) -> np.ndarray:
        tokens = random.integers(4, WORDS, (BATCH, LENGTH), dtype=np.int32)
        batch = {"features": _patches(random), "tokens": tokens, "mask": tokens > 0}
        # The second loss shows what the first update did.
        return np.array([float(take_step(batch, np.ones(BATCH, np.float32))[0]) for _ in range(2)])

    return job


def beam_search(folder: Path) -> Job:
    from submission_kit.networks.search import BeamSearch

    search = BeamSearch(_network(), width=3, steps=LENGTH, end_id=3, rule="frozen")
    # A near tie may fall either way on random weights, so single captions are not compared.
    return lambda random: np.median(search(_patches(random), np.full((BATCH, 1), 2)).scores)[None]


def bertscore(folder: Path) -> Job:
    from safetensors.numpy import save_file

    from submission_kit.metrics.architecture import read_architecture
    from submission_kit.metrics.bertscore import BERTScore

    words = ["".join("abcdefghij"[int(digit)] for digit in str(n)) for n in range(WORDS)]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    sizes = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
    config = {"model_type": "bert", "vocab_size": len(vocabulary), "num_hidden_layers": 2, **sizes}
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    (folder / "config.json").write_text(json.dumps(config))
    model = read_architecture(folder / "config.json")
    shapes = model.table_shapes() | model.input_shapes()
    for block in range(model.num_hidden_layers):
        shapes |= {f"encoder.layer.{block}.{name}": s for name, s in model.block_shapes().items()}
    draw = np.random.default_rng(0).normal
    tensors = {n: draw("LayerNorm.weight" in n, 0.02, s).astype("f4") for n, s in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    metric = BERTScore(MetricOptions(model=str(folder)))

    def job(random: np.random.Generator) -> np.ndarray:
        texts = [" ".join(row) for row in random.choice(words, (4 * BATCH, LENGTH))]
        return metric.measure_main(texts[::2], texts[1::2]).per_image

    return job


WORKLOADS = {
    "Image encoder": image_encoder,
    "Training step": training_step,
    "Beam search": beam_search,
    "BERTScore": bertscore,
}


def _network() -> Decoder:
    from submission_kit.networks.models.m2t import M2T

    return M2T(WORDS, WIDTH, WIDTH, 4 * WIDTH, layer_count=1, dropout=0.0)


def _patches(random: np.random.Generator) -> np.ndarray:
    return random.normal(size=(BATCH, PATCHES, WIDTH)).astype(np.float32)


def run_all(device: str, folder: Path) -> None:
    hardware.prepare()
    import keras

    from submission_kit.networks.decoder import building

    # TensorFlow would quietly put the work on another device.
    if device not in (present := hardware.devices()):
        sys.exit(f"There is no device {device}. Choose from {', '.join(present)}.")
    results = {}
    for name, prepare in WORKLOADS.items():
        if prepare is training_step and keras.backend.backend() != "tensorflow":
            continue
        with keras.device(device):
            with building(seed=0):
                job = prepare(folder)
            job(np.random.default_rng(0))  # The first call compiles.
            started = time.perf_counter()
            values = np.ravel(job(np.random.default_rng(1)))
        results[name] = np.array([time.perf_counter() - started, *values])
    np.savez(folder / RESULTS_FILE, **results)  # type: ignore[arg-type]


if __name__ == "__main__":
    run_all(sys.argv[1], Path(sys.argv[2]))

"""Time beam search and a training step of the full-size networks, from patches.

    python -m benchmarks.networks [--precision bfloat16] [--only R2Gen]

Weights are random, and compiling is not counted. The originals need PyTorch, so their times are
recorded ones, from two AMD Zen 5 cores. Compare with care on another processor: the throughput of
a large matrix product is printed first, and caps every figure after it.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np

from benchmarks.measuring import best_seconds, peak_gigabytes, show, show_speedup
from submission_kit.networks.decoder import Decoder, building
from submission_kit.networks.models.m2t import M2T
from submission_kit.networks.models.r2gen import R2Gen
from submission_kit.networks.models.visualgpt import VisualGPT
from submission_kit.networks.search import BeamSearch, Rule

STUDIES, TOKENS, WIDTH, WORDS = 16, 60, 3, 761


class Case(NamedTuple):
    build: Callable[[], Decoder]
    rule: Rule
    original_search_seconds: float
    search_target: int
    original_step_seconds: float


CASES = {
    "R2Gen": Case(lambda: R2Gen(WORDS), "archive", 44.9, 30, 2.0),
    "M2T": Case(lambda: M2T(WORDS), "frozen", 19.4, 20, 1.7),
    "VisualGPT": Case(VisualGPT, "frozen", 184, 20, 16.8),
}


def measure(name: str, precision: str) -> None:
    case, random = CASES[name], np.random.default_rng(0)
    with building(0, precision):
        network = case.build()
    patches = random.random((STUDIES, 98, 2048), np.float32)
    tokens = random.integers(2, WORDS, (STUDIES, TOKENS), np.int32)

    # No token has the id -1, so the search takes all of its steps, as the originals do.
    search = BeamSearch(network, width=WIDTH, steps=TOKENS, end_id=-1, rule=case.rule)
    taken = best_seconds(lambda: search(patches, tokens[:, :1]))
    what = f"{name}, beam {WIDTH}, {STUDIES} studies"
    show_speedup(what, taken, case.original_search_seconds, case.search_target, ", recorded")

    if keras.backend.backend() == "tensorflow":
        measure_training(name, network, {"features": patches, "tokens": tokens}, precision)


def measure_training(name: str, network: Decoder, batch: dict, precision: str) -> None:
    from submission_kit.networks.training.optimisers import adam, amsgrad
    from submission_kit.networks.training.step import training_step

    variables = network.trainable_variables
    if name == "R2Gen":
        group = amsgrad(variables, 1e-4, decay_steps=6500, clip_value=0.1, weight_decay=5e-5)
    else:
        group = adam(variables, 1e-4, clip_norm=1.0 if name == "VisualGPT" else None)
    # VisualGPT's run accumulates gradients over parts of about 500 tokens, to bound its memory.
    step = training_step(network.cross_entropy, [group], 2 if name == "VisualGPT" else 1)
    batch = batch | {"mask": np.ones((STUDIES, TOKENS), bool)}
    taken = best_seconds(lambda: float(step(batch, np.ones(STUDIES, np.float32))[0]))
    what, target = f"{name}, step of {STUDIES} x {TOKENS} tokens", 1 + (precision != "float32")
    show_speedup(what, taken, CASES[name].original_step_seconds, target, ", recorded")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--only", choices=CASES, nargs="+", default=list(CASES))
    options = parser.parse_args()
    square = np.ones((2048, 2048), np.float32)
    throughput = 2 * len(square) ** 3 / best_seconds(lambda: square @ square, repeat=5) / 1e9
    print(f"float32 matrix product: {throughput:.0f} GFLOP/s. Networks in {options.precision}.")
    for name in options.only:
        measure(name, options.precision)
    gigabytes = peak_gigabytes()
    show("Peak memory", f"{gigabytes:.1f} GB", "<= 12 GB", gigabytes <= 12)


if __name__ == "__main__":
    main()

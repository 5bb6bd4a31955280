"""Embedding JPEG files with cp19's five encoders: speed beside Keras and timm, and memory.

    python -m benchmarks.embedding [--images FOLDER]... [--count 96] [--timm PYTHON]
    python -m benchmarks.embedding --memory [--images FOLDER]... [--count 3700]

Speed does not depend on the weights' values, so encoders whose weights are not on this machine
get random ones. Each side runs in a process of its own. `--timm` names the Python of a throwaway
environment that has timm.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measuring import peak_gigabytes
from evaluator.formats.ids import image_files
from submission_kit.datasets.inventory import take_inventory
from submission_kit.precision import PRECISIONS
from submission_kit.store.weights import resolve
from submission_kit.vision.encoders import ENCODERS, FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank

FAMILIES = {
    "DenseNet121": "densenet",
    "DenseNet201": "densenet",
    "InceptionV3": "inception_v3",
    "InceptionResNetV2": "inception_resnet_v2",
    "Xception": "xception",
}
BATCH = 16


def weights_file(name: str, work: Path) -> str:
    hub = ENCODERS[name].hub
    return "declared" if hub and hub.present() else str(work / f"{name}.weights.h5")


def save_random_weights(work: Path, _: list[Path]) -> dict[str, float]:
    from submission_kit.vision.backbones.building import build_backbone

    for name in FAMILIES:
        if weights_file(name, work) != "declared":
            build_backbone(name, None).save_weights(weights_file(name, work))
    return {}


def kit(work: Path, images: list[Path], precision: str) -> dict[str, float]:
    """Everything that a run does to embed: checking the files, loading encoders, saving shards."""
    started = time.perf_counter()
    specs = [FeatureSpec(name, weights_file(name, work)) for name in FAMILIES]
    weights = {spec.source: resolve(spec.source) for spec in specs}
    bank = FeatureBank(take_inventory(images, work).digests, weights, precision)
    bank.prepare(specs, images)
    seconds = time.perf_counter() - started
    for spec in specs:
        bank.read(spec, images)
    own, exporter = peak_gigabytes(), peak_gigabytes(resource.RUSAGE_CHILDREN)
    return {"seconds": seconds, "embedded": bank.embedded, "peak": own, "exporter": exporter}


def peer(_: Path, images: list[Path]) -> dict[str, float]:
    started = time.perf_counter()
    import keras

    warm = 0.0
    for name, family in FAMILIES.items():
        model = getattr(keras.applications, name)(include_top=False, weights=None, pooling="avg")
        scale, size = getattr(keras.applications, family).preprocess_input, ENCODERS[name].size
        model.predict_on_batch(np.zeros((BATCH, size, size, 3), np.float32))
        ready = time.perf_counter()
        for start in range(0, len(images), BATCH):
            batch = [
                keras.utils.img_to_array(keras.utils.load_img(path, target_size=(size, size)))
                for path in images[start : start + BATCH]
            ]
            model.predict_on_batch(scale(np.stack(batch)))
        warm += time.perf_counter() - ready
    return {"seconds": time.perf_counter() - started, "warm": warm}


SIDES = {side.__name__: side for side in (save_random_weights, peer)}
SIDES |= {precision: partial(kit, precision=precision) for precision in PRECISIONS}
# How many times as fast as a peer each precision should be.
TARGETS = {("float32", "Keras"): 1.5, ("int8", "Keras"): 3, ("int8", "timm"): 2}


def in_own_process(side: str, work: Path, images: list[Path]) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.embedding", "--side", side]
    return answer_of(command, [str(work), list(map(str, images))])


def answer_of(command: list[str], job: object) -> dict[str, float]:
    done = subprocess.run(
        command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout)


def drawn_images(folder: Path, count: int) -> list[Path]:
    random = np.random.default_rng(0)
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for path in paths:
        coarse = Image.fromarray(random.integers(0, 256, (48, 48), np.uint8))
        coarse.resize((768, 768), Image.Resampling.BICUBIC).convert("RGB").save(path)
    return paths


def compare_speed(work: Path, images: list[Path], timm: str | None) -> None:
    timed = images[2:]
    peers = {"Keras": in_own_process("peer", work, timed)}
    if timm:
        script = str(Path(__file__).with_name("timm_peer.py"))
        peers["timm"] = answer_of([timm, "-P", script], list(map(str, timed)))
    print(f"Five encoders on {len(timed)} JPEG files: with start-up, and once warm")
    for name, taken in peers.items():
        print(f"{name:<10}{taken['seconds']:5.1f} s {taken['warm']:5.1f} s")
    for precision in PRECISIONS:
        export = in_own_process(precision, work, images[:1])
        start_up = in_own_process(precision, work, images[1:2])["seconds"]
        whole = in_own_process(precision, work, timed)["seconds"]
        once = f"export, once: {export['seconds']:.0f} s, {export['exporter']:.1f} GB"
        print(f"{precision:<10}{whole:5.1f} s {whole - start_up:5.1f} s  ({once})")
        for name, taken in peers.items():
            ratios = f"{taken['seconds'] / whole:5.2f}x  {taken['warm'] / (whole - start_up):5.2f}x"
            target = TARGETS.get((precision, name))
            print(f"  {name:<8}{ratios}" + (f"  (target {target}x)" if target else ""), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, action="append", default=[])
    parser.add_argument("--count", type=int)
    parser.add_argument("--timm", metavar="PYTHON")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--cache", help="a cache to fill and keep; by default, a temporary one")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        work, images = json.load(sys.stdin)
        print(json.dumps(SIDES[arguments.side](Path(work), list(map(Path, images)))))
        return

    count = arguments.count or (3700 if arguments.memory else 96)
    count += 0 if arguments.memory else 2  # One image each to time the export and the start-up.
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ["SUBMISSION_KIT_CACHE"] = arguments.cache or str(work / "cache")
        given = [path for source in arguments.images for path in image_files(source)]
        images = given[:count] or drawn_images(work, count)
        in_own_process("save_random_weights", work, [])
        if not arguments.memory:
            compare_speed(work, images, arguments.timm)
            return
        used = in_own_process("float32", work, images)
        print(
            f"{used['embedded']:,} images, five encoders: peak {used['peak']:.2f} GB, and "
            f"{used['exporter']:.2f} GB in the exporter before that (target: 3 GB)"
        )


if __name__ == "__main__":
    main()

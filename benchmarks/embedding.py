"""Embedding JPEG files with cp19's five encoders: speed beside `keras.applications`, and memory.

    python -m benchmarks.embedding [--images FOLDER]... [--count 96]
    python -m benchmarks.embedding --memory [--images FOLDER]... [--count 3700]

Speed does not depend on the weights' values, so encoders whose weights are not on this machine
get random ones. Each side runs in a process of its own.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from evaluator.ids import image_files
from submission_kit.datasets.inventory import take_inventory
from submission_kit.vision.encoders import ENCODERS, FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank
from submission_kit.vision.weights import resolve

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
    from submission_kit.vision.models import build_backbone

    for name in FAMILIES:
        if weights_file(name, work) != "declared":
            build_backbone(name, None).save_weights(weights_file(name, work))
    return {}


def kit(work: Path, images: list[Path]) -> dict[str, float]:
    """Everything that a run does to embed: checking the files, loading encoders, saving shards."""
    started = time.perf_counter()
    specs = [FeatureSpec(name, weights_file(name, work)) for name in FAMILIES]
    weights = {spec.source: resolve(spec.source) for spec in specs}
    bank = FeatureBank(take_inventory(images, work).digests, weights)
    bank.prepare(specs, images)
    seconds = time.perf_counter() - started
    for spec in specs:
        bank.read(spec, images)
    own, exporter = (
        resource.getrusage(who).ru_maxrss * 1024 / 1e9
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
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


SIDES = {side.__name__: side for side in (save_random_weights, kit, peer)}


def in_own_process(side: str, work: Path, images: list[Path]) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.embedding", "--side", side]
    job = json.dumps([str(work), list(map(str, images))])
    done = subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def drawn_images(folder: Path, count: int) -> list[Path]:
    random = np.random.default_rng(0)
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for path in paths:
        coarse = Image.fromarray(random.integers(0, 256, (48, 48), np.uint8))
        coarse.resize((768, 768), Image.Resampling.BICUBIC).convert("RGB").save(path)
    return paths


def compare_speed(work: Path, images: list[Path]) -> None:
    export = in_own_process("kit", work, images[:1])
    start_up = in_own_process("kit", work, images[1:2])["seconds"]
    timed = images[2:]
    ours, theirs = (
        in_own_process("kit", work, timed)["seconds"],
        in_own_process("peer", work, timed),
    )
    print(f"Five encoders on {len(timed)} JPEG files, float32 (target: 1.3x)")
    for title, mine, other in (
        ("with start-up", ours, theirs["seconds"]),
        ("once warm", ours - start_up, theirs["warm"]),
    ):
        print(f"  {title}: kit {mine:.1f} s, Keras {other:.1f} s, {other / mine:.2f}x")
    print(f"  export, once: {export['seconds']:.0f} s, peaking at {export['exporter']:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, action="append", default=[])
    parser.add_argument("--count", type=int)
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
            compare_speed(work, images)
            return
        used = in_own_process("kit", work, images)
        print(
            f"{used['embedded']:,} images, five encoders: peak {used['peak']:.2f} GB, and "
            f"{used['exporter']:.2f} GB in the exporter before that (target: 3 GB)"
        )


if __name__ == "__main__":
    main()

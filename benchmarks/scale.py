"""The size of ImageCLEF 2018: 222,000 labelled images and 10,000 to caption.

    python -m benchmarks.scale [--only costs nearest consensus commands] [--work FOLDER]

The images are tiny and their cached features are drawn at random, so this times the kit's own work
and not the encoders'. It needs 20 GB of disk. `--work` keeps the data for the next time.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image

import evaluator
import submission_kit as kit
from benchmarks.measuring import show, timed
from benchmarks.scoring import synthetic_pairs
from evaluator.formats.caption_files import write_captions
from submission_kit.datasets.audit import audit
from submission_kit.datasets.coco import export_coco
from submission_kit.datasets.opening import open_dataset
from submission_kit.nearest import nearest, normalised
from submission_kit.pipeline.data import Data
from submission_kit.pipeline.options import Options
from submission_kit.pipeline.plan import make_plan
from submission_kit.store.ownership import clear
from submission_kit.vision import feature_bank
from submission_kit.vision.runtime.embedding import Encoders, Features, Job, Threads

SIZES = {"small": (22_000, 1000), "large": (222_000, 10_000)}
IMAGES_PER_SHARD = 100


class DrawnFeatures(Threads):
    """Each feature mixes one of 200 kinds of image with noise."""

    def embed(self, encoders: Encoders, jobs: Sequence[Job]) -> Generator[Features]:
        random = np.random.default_rng(0)
        specs = [spec for spec, _ in encoders.requests]
        centres = {spec: random.random((200, spec.architecture.width), "f") for spec in specs}
        for task in batched(jobs, IMAGES_PER_SHARD):
            kinds, digests = random.integers(0, 200, len(task)), [job.digest for job in task]
            yield {
                spec: dict(
                    zip(digests, of[kinds] + random.random(of[kinds].shape, "f"), strict=True)
                )
                for spec, of in centres.items()
            }


def write_dataset(folder: Path, labelled: int, test: int) -> None:
    (folder / "images").mkdir(parents=True, exist_ok=True)
    random, names = np.random.default_rng(labelled), [f"i{n}" for n in range(labelled + test)]
    for name in names:
        pixels = random.integers(0, 256, (16, 16), np.uint8)
        Image.fromarray(pixels).save(folder / "images" / f"{name}.jpg")
    captions = (reference for _, reference in synthetic_pairs(len(names) + 20_000))
    for split, part in {"test": names[labelled:], "train": names[:labelled]}.items():
        write_captions(folder / f"{split}.tsv", dict(zip(part, captions, strict=False)))


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cached_features(data: Path, run: str = "consensus") -> Callable[[], np.ndarray]:
    """Fill the cache for a run, and return what reads its first encoder's features from it."""
    plan = make_plan(run, Data(data), Options())
    specs, images = plan.graph.root.settings.features(), list(plan.digests)
    bank = partial(feature_bank.FeatureBank, plan.digests, plan.weights, workers=DrawnFeatures())
    feature_bank.SECONDS_BETWEEN_SHARDS = 0
    bank().prepare(specs, images)
    return lambda: bank().read(specs[0], images)


def costs(work: Path) -> None:
    def per_image(size: str) -> dict[str, float]:
        clear("files")
        dataset = open_dataset(work / size)
        taken = {
            "Opening the data set": seconds(lambda: open_dataset(work / size)),
            "check, the first time": seconds(lambda: audit(dataset)),
            "check, again": seconds(lambda: audit(dataset)),
            "Reading the cache": seconds(cached_features(work / size)),
        }
        return {what: 1e6 * total / len(dataset.studies) for what, total in taken.items()}

    small, large = map(per_image, SIZES)
    for what in small:
        figure = f"{small[what]:.0f} us an image at 22,000, {large[what]:.0f} us at 222,000"
        show(what, figure, "<= 1.5x", large[what] <= 1.5 * small[what])


def whole_run(work: Path, *words: str) -> tuple[float, float]:
    options = ("--data", str(work / "large"), "--out", str(work / "run"), "--force")
    return timed("submission_kit", "run", *words, *options)[:2]


def beside_the_bare_product(vectors: np.ndarray) -> None:
    index, queries = np.split(vectors, SIZES["large"][:1])
    space = np.ones((2000, len(index)), np.float32)  # All 10,000 rows would take 9 GB.
    bare = seconds(lambda: [np.matmul(part, index.T, out=space) for part in np.split(queries, 5)])
    ours = seconds(lambda: nearest(queries, index, 1))
    figure = f"{ours / bare:.2f}x the bare product ({ours:.1f} s, {bare:.1f} s)"
    show("1-NN, 10,000 among 222,000", figure, "<= 1.3x", ours <= 1.3 * bare)


def search(work: Path) -> None:
    beside_the_bare_product(normalised(cached_features(work / "large")()))
    taken, peak = whole_run(work, "cp4", "--split", "given")
    show("  run cp4 --split given", f"{taken:.0f} s, {peak:.1f} GB", "<= 4 GB", peak <= 4)


def consensus(work: Path) -> None:
    cached_features(work / "large")
    for split in ("given", "image"):
        taken, peak = whole_run(work, "consensus", "--split", split)
        figure = f"{taken:.0f} s, {peak:.1f} GB"
        show(f"run consensus --split {split}", figure, "<= 600 s", taken <= 600)


def commands(work: Path) -> None:
    """Each command as a whole process, and its Python call, on the demo and on the large set."""
    columns = [_command_seconds(data, work) for data in (open_dataset("demo").root, work / "large")]
    print(f"{'seconds':<12}{'200 images':>22}{'232,000 images':>22}")
    print(" " * 12 + f"{'command':>11}{'Python':>11}" * 2)
    for name in columns[0]:
        print(f"{name:<12}", *(f"{taken:10.2f}" for column in columns for taken in column[name]))


def _command_seconds(data: Path, work: Path) -> dict[str, tuple[float, float]]:
    cached_features(data)
    out, references = work / "commands", data / "test.tsv"
    shutil.rmtree(out, ignore_errors=True)
    ours, other, upload = out / "cp4", out / "constant", out / "submission.zip"
    chosen, written = f"cp4 --data {data} --split given --out {ours}", ours / "test.tsv"
    image, ids = open_dataset(data).test[0].images[0], f"--ids {references} --edition 2026"
    run = partial(kit.run, data=data, split="given")
    run("constant", out=other)
    calls: dict[str, tuple[str, Callable[[], object]]] = {
        "run": (f"run {chosen}", lambda: run("cp4", out=ours, force=True)),
        "run, again": (f"run {chosen}", lambda: run("cp4", out=ours)),
        "result": (f"result {chosen}", lambda: kit.read_result(ours)),
        "caption": (f"caption {ours} {image}", lambda: kit.caption(ours, [image])),
        "score": (f"score {written} {references}", lambda: evaluator.score(written, references)),
        "compare": (f"compare {ours} {other}", lambda: evaluator.compare([ours, other])),
        "package": (
            f"package {written} {ids} -o {upload}",
            lambda: kit.package(written, references, upload, 2026),
        ),
        "validate": (
            f"validate {upload} {ids}",
            lambda: evaluator.validate(upload, references, 2026),
        ),
        "check": (f"check {data}", lambda: kit.audit(open_dataset(data))),
        "export": (f"export {data} -o {out}/a", lambda: export_coco(open_dataset(data), out / "b")),
        "report": (
            f"report {out} -o {out}/a.html",
            lambda: kit.write_report([out], out / "b.html"),
        ),
    }
    return {
        name: (timed("submission_kit", *line.split()).seconds, seconds(call))
        for name, (line, call) in calls.items()
    }


PARTS = {"costs": costs, "nearest": search, "consensus": consensus, "commands": commands}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.work or Path(scratch)).resolve()
        os.environ["SUBMISSION_KIT_CACHE"] = str(folder / "cache")
        for name, counts in SIZES.items():
            if not (folder / name / "train.tsv").exists():
                write_dataset(folder / name, *counts)
        for part in options.only:
            PARTS[part](folder)

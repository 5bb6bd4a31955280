"""Concept detection: cross-validation by case, the learning curve, and a campaign's size.

    python -m benchmarks.concepts folds DATA [RUN...] [--set KEY=VALUE]... [--shares 0.25 0.5 1]
    python -m benchmarks.concepts scale [RUN] [--size 0.1] [--work FOLDER]

`folds` never reads the test set; `--shares` trains on parts of each fold's cases. `scale` draws
its cached features at random, so it times the kit's own work and not the encoders'. At full size
it needs 5 GB of disk. `--work` keeps the data for the next time.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import submission_kit as kit
from benchmarks.measuring import show, timed
from benchmarks.scale import cached_features, write_dataset
from evaluator.formats.caption_files import read_ids, write_captions
from submission_kit.datasets.dataset import Dataset
from submission_kit.definitions.overrides import parse_overrides

FOLDS = 5
# ImageCLEF 2026.
LABELLED, VALIDATION, TEST, CONCEPTS = 116_604, 19_240, 15_249, 2646


def cross_validated(run: str, dataset: Dataset, overrides: dict, share: float) -> float:
    studies = dataset.train + dataset.val
    cases = np.unique([study.case or study.id for study in studies], return_inverse=True)[1]
    order = np.random.default_rng(0).permutation(cases.max() + 1)[cases]
    kept, total = order <= share * order.max(), 0.0
    for fold in range(FOLDS):
        held_out = order % FOLDS == fold
        train, test = (
            tuple(studies[row] for row in np.flatnonzero(side))
            for side in (kept & ~held_out, held_out)
        )
        with tempfile.TemporaryDirectory() as folder:
            part = replace(dataset, train=train, val=(), test=test)
            record = kit.run(run, part, folder, overrides=overrides, split="given").record
        total += record.scores["test"]["f1"] * len(test)
    return total / len(studies)


def folds(options: argparse.Namespace) -> None:
    dataset = kit.open_dataset(options.data)
    overrides = parse_overrides(options.set)
    for run in options.runs:
        for share in options.shares:
            f1 = cross_validated(run, dataset, overrides, share)
            label = " ".join([run, *options.set])
            print(f"{label}, on {share:.0%} of the cases: F1 {100 * f1:.2f}")


def write_campaign(folder: Path, size: float) -> None:
    """Concepts follow Zipf's law, about four to an image."""
    write_dataset(folder, round(size * LABELLED), round(size * TEST))
    labelled, test = (read_ids(folder / f"{split}.tsv") for split in ("train", "test"))
    cut = round(size * VALIDATION)
    for split, ids in {"val": labelled[:cut], "train": labelled[cut:]}.items():
        write_captions(folder / f"{split}.tsv", dict.fromkeys(ids, "An image."))
    weights = 1 / np.arange(1, CONCEPTS + 1)
    shape = (len(labelled + test), 4)
    drawn = np.random.default_rng(0).choice(CONCEPTS, shape, p=weights / weights.sum())
    lists = (";".join(f"C{number:07}" for number in set(row)) for row in drawn.tolist())
    write_captions(folder / "concepts.tsv", dict(zip(labelled + test, lists, strict=True)))


def scale(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        os.environ["SUBMISSION_KIT_CACHE"] = str(work / "cache")
        data = work / f"concepts-{options.size}"
        if not (data / "concepts.tsv").exists():
            write_campaign(data, options.size)
        cached_features(data, options.run)
        words = ("run", options.run, "--data", str(data), "--out", str(work / "run"), "--force")
        seconds, gigabytes, _ = timed("submission_kit", *words)
    what = f"{options.run}, {round(options.size * LABELLED):,} labelled images"
    show(what, f"{seconds:.0f} s", "<= 600 s", seconds <= 600)
    show("  its peak memory", f"{gigabytes:.1f} GB", "<= 8 GB", gigabytes <= 8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    part = parts.add_parser("folds")
    part.add_argument("data", type=Path)
    part.add_argument("runs", nargs="*", default=["concepts"])
    part.add_argument("--set", action="append", default=[])
    part.add_argument("--shares", type=float, nargs="+", default=[1])
    part.set_defaults(part=folds)
    part = parts.add_parser("scale")
    part.add_argument("run", nargs="?", default="concepts")
    part.add_argument("--size", type=float, default=1)
    part.add_argument("--work", type=Path)
    part.set_defaults(part=scale)
    options = parser.parse_args()
    options.part(options)

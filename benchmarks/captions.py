"""The run `captions` beside its targets.

    python -m benchmarks.captions quality RUN_DIR           a finished run on ROCO, by 2026's rules
    python -m benchmarks.captions scale DATA [STUDIES...]   time and memory; 116,604 is 2026's size

`quality` judges with BERT-base and RoBERTa-base, which the run never consults. `scale` uses tiny
images with random cached features, so it times the kit's own work and not the encoders'. Its
captions are spliced from those of DATA, since random words would leave the generator few sentences.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import show, timed
from benchmarks.scale import cached_features, write_dataset
from benchmarks.sense import sense
from evaluator import read_captions
from evaluator.formats.caption_files import write_captions
from evaluator.metrics.base import MetricOptions
from evaluator.metrics.registry import find_metric
from evaluator.results.folder import RunFiles
from submission_kit import open_dataset

JUDGES = (
    ("BERTScore by BERT-base", "bertscore", "google-bert/bert-base-uncased", 51.8),
    ("BERTScore by RoBERTa-base", "bertscore", "FacebookAI/roberta-base", 85.5),
    ("ROUGE-1", "rouge-1", None, 23),
)
LABELLED, VALIDATION, TEST = 116_604, 19_240, 15_249
MINUTES, GIGABYTES = 90, 12


def quality(folder: Path, split: str) -> None:
    files = RunFiles(folder)
    written, wanted = (read_captions(path(split)) for path in (files.predictions, files.references))
    captions, references = [written[image] for image in wanted], list(wanted.values())
    for title, name, model, target in JUDGES:
        metric = find_metric(name, MetricOptions(edition=2026, model=model))
        score = 100 * metric.measure_main(captions, references).value
        show(title, f"{score:.2f}", f">= {target}", score >= target)
    figures = sense(captions, references)
    for name, target in (("modality", 89), ("region", 62)):
        show(f"The right {name}", f"{figures[name]:.1f}%", f">= {target}", figures[name] >= target)
    show("Mixed", f"{figures['mixed']:.1f}%", "<= 2", figures["mixed"] <= 2)
    print(f"{len(set(captions))} different captions for {len(captions)} images")


def spliced(captions: list[str], random: np.random.Generator) -> str:
    """The first half of one caption, and the second half of another."""
    first, second = (captions[row].split() for row in random.integers(len(captions), size=2))
    return " ".join(first[: (len(first) + 1) // 2] + second[len(second) // 2 :])


def scale(captions: list[str], labelled: int) -> None:
    """The validation and test sets are in 2026's proportions."""
    with tempfile.TemporaryDirectory() as work:
        os.environ["SUBMISSION_KIT_CACHE"] = f"{work}/cache"
        data, random = Path(work, "data"), np.random.default_rng(0)
        write_dataset(data, labelled, labelled * TEST // LABELLED)
        ids, test = (list(read_captions(data / f"{split}.tsv")) for split in ("train", "test"))
        cut = labelled * VALIDATION // LABELLED
        for split, part in {"val": ids[:cut], "train": ids[cut:], "test": test}.items():
            write_captions(data / f"{split}.tsv", {n: spliced(captions, random) for n in part})
        cached_features(data, "captions")
        options = f"--data {data} --out {work}/run --edition 2026 --metric rouge-1".split()
        seconds, peak, _ = timed("submission_kit", "run", "captions", *options)
    what = f"captions, {labelled:,} labelled"
    show(what, f"{seconds / 60:.1f} min", f"<= {MINUTES}", seconds <= 60 * MINUTES)
    show("  its memory", f"{peak:.1f} GB", f"<= {GIGABYTES}", peak <= GIGABYTES)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(dest="part", required=True)
    judging = parts.add_parser("quality")
    judging.add_argument("folder", type=Path)
    judging.add_argument("--split", default="test")
    timing = parts.add_parser("scale")
    timing.add_argument("data", type=Path)
    timing.add_argument("studies", type=int, nargs="*", default=[LABELLED])
    options = parser.parse_args()
    if options.part == "quality":
        quality(options.folder, options.split)
    else:
        captions = [study.caption for study in open_dataset(options.data).train]
        for labelled in options.studies:
            scale(captions, labelled)


if __name__ == "__main__":
    main()

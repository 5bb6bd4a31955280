"""Cross-validate runs on a data set's labelled studies. Its test set is never read.

    python -m benchmarks.cross_validation DATA [RUN...] [--set KEY=VALUE]...

Folds by image let a case fall on both sides, as in 2021. Folds by case do not.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import submission_kit
from submission_kit.datasets.dataset import Dataset
from submission_kit.datasets.splits import case_groups
from submission_kit.definitions.graph import parse_overrides

FOLDS = 4


def cross_validate(name: str, dataset: Dataset, groups: list[int], overrides: dict) -> float:
    studies = dataset.train + dataset.val
    folds = np.random.default_rng(0).permutation(max(groups) + 1)[groups] % FOLDS
    total = 0.0
    for fold in range(FOLDS):
        train, test = (
            tuple(studies[row] for row in np.flatnonzero(side))
            for side in (folds != fold, folds == fold)
        )
        with tempfile.TemporaryDirectory() as folder:
            held_out = replace(dataset, train=train, val=(), test=test)
            record = submission_kit.run(name, held_out, folder, overrides=overrides).record
        total += record.scores["test"][record.main_score] * len(test)
    return total / len(studies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", default=["constant", "consensus", "max-bleu"])
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    dataset, overrides = submission_kit.open_dataset(arguments.data), parse_overrides(arguments.set)
    studies = dataset.train + dataset.val
    groupings = {"image": list(range(len(studies))), "case": case_groups(studies)}
    for name in arguments.runs:
        for unit, groups in groupings.items():
            print(
                f"{name}, by {unit}: {100 * cross_validate(name, dataset, groups, overrides):.2f}"
            )


if __name__ == "__main__":
    main()

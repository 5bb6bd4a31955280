"""What `consensus` loses by matching on the main directions alone, as it does on very large sets.

    python -m benchmarks.narrowing DATA OTHER

On such a set, few studies are among those that the directions are found in. To imitate that on a
small one, they are found in OTHER. Scores are on DATA's `dev` and `val`, and never on its test set.
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

import submission_kit
from evaluator.results.record import Result
from submission_kit.captioners.mbr import believing, neighbourhood


@contextmanager
def consensus(data: Path) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        yield submission_kit.run("consensus", data, folder)


def held_out_score(data: Path) -> float:
    with consensus(data) as result:
        scores, main = result.record.scores, result.record.main_score
    return 100 * float(np.mean([scores[split][main] for split in ("dev", "val")]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("other", type=Path)
    options = parser.parse_args()
    with consensus(options.other) as result:
        foreign = neighbourhood.Neighbourhood.load(result.folder / "model/consensus/final.npz").pool
    print(f"All directions: {held_out_score(options.data):.2f}")

    find, kept = neighbourhood._main_directions, neighbourhood.KEPT_DIRECTIONS
    with (
        patch.object(believing, "MOST_STUDIES_MATCHED_IN_FULL", 0),
        patch.object(
            neighbourhood,
            "_main_directions",
            lambda pool, count: find(foreign if count == kept else pool, count),
        ),
    ):
        print(f"The main {kept}: {held_out_score(options.data):.2f}")


if __name__ == "__main__":
    main()

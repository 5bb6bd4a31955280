"""What `consensus` loses by matching cases on the main components alone, as on very large sets.

    python -m benchmarks.narrowing DATA [COMPONENTS...]

Scores are the mean over DATA's `dev` and `val`. On a small set, the components are found in the
very studies that are searched, so try fewer of them than the default.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import submission_kit


def held_out_score(data: Path, **overrides: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        record = submission_kit.run("consensus", data, folder, overrides=overrides).record
    return 100 * np.mean([record.scores[split][record.main_score] for split in ("dev", "val")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("components", type=int, nargs="*", default=[768, 256])
    options = parser.parse_args()
    print(f"All components: {held_out_score(options.data):.2f}")
    for kept in options.components:
        score = held_out_score(options.data, narrow_above=1, kept_components=kept)
        print(f"The main {kept}: {score:.2f}")


if __name__ == "__main__":
    main()

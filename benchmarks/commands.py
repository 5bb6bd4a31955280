"""Whole commands as a user waits for them: cp19 on the demo from an empty cache, and repeats.

    python -m benchmarks.commands

Weights are fetched before the clock starts.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

RUN = "run cp19 --skip-unreachable"
# A command, how often it is timed, and its target in seconds.
COMMANDS = (("--help", 7, 0.3), ("runs", 7, 0.3), (RUN, 1, 300), (RUN, 3, 3))


def seconds(command: str, folder: str, check: bool = True) -> float:
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "submission_kit", *command.split()],
        cwd=folder,
        env=os.environ | {"SUBMISSION_KIT_CACHE": f"{folder}/cache"},
        capture_output=True,
        check=check,
    )
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Looking for a result plans the run, which downloads what it needs.
        seconds(RUN.replace("run", "result", 1), folder, check=False)
    with tempfile.TemporaryDirectory() as folder:
        for command, repeats, target in COMMANDS:
            median = statistics.median(seconds(command, folder) for _ in range(repeats))
            print(f"{command:<30}{median:8.2f} s  (median of {repeats}; target {target} s)")


if __name__ == "__main__":
    main()

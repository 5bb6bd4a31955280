"""Run the timings that take no arguments, or those named, as in `make bench ARGS=scoring`."""

import subprocess
import sys

ALL = ["commands", "embedding", "encoder_profile", "scoring", "networks", "merge_lstm", "scale"]

for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)

"""Run all the timings in turn, or those named, as in `make bench ARGS=scoring`."""

import subprocess
import sys

for name in sys.argv[1:] or ["commands", "embedding", "scoring", "networks", "merge_lstm", "scale"]:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)

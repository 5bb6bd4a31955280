"""Timing a call or a process, and printing a figure beside its target."""

import json
import resource
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def best_seconds(work: Callable[[], object], repeat: int = 2) -> float:
    """After one call that is not timed, and pays for any compiling."""
    work()
    return min(timeit.repeat(work, number=1, repeat=repeat))


def timed(*arguments: str) -> Run:
    """Run `python -m ...`, from a small process: a child's peak memory starts at its parent's."""
    done = subprocess.run([sys.executable, __file__, *arguments], stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"Failed: python -m {' '.join(arguments)}")
    return Run(*json.loads(done.stdout))


def peak_gigabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def show(what: str, figure: str, target: str, met: bool) -> None:
    print(f"{what:<41} {figure:<49} target {target:<10}{'met' if met else 'MISSED'}", flush=True)


def show_speedup(what: str, ours: float, theirs: float, target: float, remark: str = "") -> None:
    figure = f"{theirs / ours:.2f}x ({ours:.2f} s against {theirs:.1f} s{remark})"
    show(what, figure, f">= {target}x", theirs / ours >= target)


if __name__ == "__main__":
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-m", *sys.argv[1:]], text=True)
    taken = time.perf_counter() - started
    print(json.dumps([taken, peak_gigabytes(resource.RUSAGE_CHILDREN), output]))

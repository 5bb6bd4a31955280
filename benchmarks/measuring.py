"""Timing a call or a process, and printing a figure beside its target."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: bytes


def best_seconds(work: Callable[[], object], repeat: int = 2) -> float:
    """After one call that is not timed, and pays for any compiling."""
    work()
    return min(timeit.repeat(work, number=1, repeat=repeat))


def timed(*arguments: str) -> Run:
    """Run `python -m ...`."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", *arguments], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: python -m {' '.join(arguments)}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(time.perf_counter() - start, peak_bytes / 1e9, output)


def show(what: str, figure: str, target: str, met: bool) -> None:
    print(f"{what:<42}{figure:<50}target {target:<10}{'met' if met else 'MISSED'}", flush=True)


def show_speedup(what: str, ours: float, theirs: float, target: float, remark: str = "") -> None:
    figure = f"{theirs / ours:.2f}x ({ours:.2f} s against {theirs:.1f} s{remark})"
    show(what, figure, f">= {target}x", theirs / ours >= target)

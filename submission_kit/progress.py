"""Notes and progress bars. Both go to standard error, which leaves standard output to results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evaluator.text.inert import printable

SECONDS_BETWEEN_LOG_LINES = 30


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress(
    description: str, total: int, may_end_early: bool = False
) -> Iterator[Callable[[int], None]]:
    """Show a bar with the time left, and yield the function that advances it.

    A log file, as on a cluster, gets a line now and then instead of a bar.
    """
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(escape(description), total=total)
            yield lambda count: bar.advance(task, count)
        return

    # The pace is taken from the first advance on, as that one includes loading and compiling.
    done, first, started, logged = 0, 0, 0.0, 0.0

    def advance(count: int) -> None:
        nonlocal done, first, started, logged
        done, now = done + count, time.monotonic()
        if not first:
            first, started, logged = done, now, now
        elif first < done < total and now - logged > SECONDS_BETWEEN_LOG_LINES:
            logged, left = now, (now - started) / (done - first) * (total - done)
            bound = "at most " if may_end_early else ""
            note(f"{description}: {done:,} of {total:,}, {bound}{duration(left)} left")

    yield advance

"""METEOR 1.5. The Java program aligns the words; the score follows from its counts."""

import shutil
import subprocess
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from evaluator.formats.caption_files import one_line
from evaluator.metrics.measure import Measure, ratio

_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # Exact, stem, synonym, paraphrase.

# The program's counts. Each pair is the candidate's and then the reference's.
_LENGTHS, _FUNCTION_WORDS, _STAGES, _CHUNKS, _MATCHED = (
    slice(0, 2), slice(2, 4), slice(4, 20), 20, slice(21, 23),
)  # fmt: skip
_COUNTS = 23

# The program prints and reads in the user's locale unless it is told otherwise.
_JAVA_OPTIONS = ("-Xmx2G", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
SECONDS_TO_ANSWER = 10.0
SECONDS_TO_LOAD = 90.0
_CHARACTERS_PER_SECOND = 2_000  # Many times slower than any working Java.


class MeteorUnavailable(Exception):
    """METEOR cannot be computed here. The message says why, and what would fix it."""


def meteor(candidates: Sequence[str], references: Sequence[str]) -> Measure:
    requests = "".join(
        f"SCORE ||| {_field(reference)} ||| {_field(candidate)}\n"
        for candidate, reference in zip(candidates, references, strict=True)
    )
    jar = _jar()
    _java(["-version"], "", SECONDS_TO_ANSWER)  # A broken Java shows here, and quickly.
    answer = _java(
        [*_JAVA_OPTIONS, "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"],
        requests,
        SECONDS_TO_LOAD + len(requests) / _CHARACTERS_PER_SECOND,
    )
    try:
        counts = np.array(answer.split(), dtype=float).reshape(len(candidates), _COUNTS)
    except ValueError as error:
        raise MeteorUnavailable(f"Java answered {answer[:80]!r}. Check `java -version`.") from error
    # A caption that matches whole and in one piece is not fragmented at all.
    whole = (counts[:, _MATCHED] == counts[:, _LENGTHS]).all(axis=1) & (counts[:, _CHUNKS] == 1)
    counts[whole, _CHUNKS] = 0
    return Measure(counts, corpus_meteor)


def corpus_meteor(sums: np.ndarray) -> np.ndarray:
    stages = sums[..., _STAGES].reshape(*sums.shape[:-1], len(_STAGE_WEIGHTS), 4)
    matches = _STAGE_WEIGHTS @ stages
    function_words = sums[..., _FUNCTION_WORDS]
    shares = ratio(
        _DELTA * matches[..., :2] + (1 - _DELTA) * matches[..., 2:],
        _DELTA * (sums[..., _LENGTHS] - function_words) + (1 - _DELTA) * function_words,
    )
    precision, recall = shares[..., 0], shares[..., 1]
    f_mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = ratio(sums[..., _CHUNKS], sums[..., _MATCHED].mean(axis=-1))
    return f_mean * (1 - _GAMMA * fragmentation**_BETA)


def _field(text: str) -> str:
    # A line break or the program's own separator would shift every later answer.
    return one_line(text.replace("|||", ""))


def _jar() -> Path:
    package = find_spec("pycocoevalcap")
    for folder in (package and package.submodule_search_locations) or ():
        if (jar := Path(folder, "meteor", "meteor-1.5.jar")).exists():
            return jar
    raise MeteorUnavailable("its program is missing. Run `pip install pycocoevalcap==1.2`.")


def _java(arguments: list[str], requests: str, seconds: float) -> str:
    java = shutil.which("java")
    if java is None:
        raise MeteorUnavailable("it needs Java. Install a Java runtime, with `java` on the PATH.")
    try:
        finished = subprocess.run(
            [java, *arguments], input=requests.encode(), capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired as error:
        raise MeteorUnavailable(
            f"Java did not answer within {seconds:.0f} s. Check `java -version`."
        ) from error
    except OSError as error:
        raise MeteorUnavailable(f"Java could not be started ({error}).") from error
    if finished.returncode:
        cause = one_line(finished.stderr.decode(errors="replace"))[:200] or "no message"
        raise MeteorUnavailable(f"Java exited with status {finished.returncode} ({cause}).")
    return finished.stdout.decode(errors="replace")

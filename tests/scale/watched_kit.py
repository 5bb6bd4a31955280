"""`submission-kit` for tests that kill it: with a quick stand-in encoder, and a diary of its work.

DIARY names a file that gets a line, with the time, for each image embedded, each step trained
and each batch validated.
"""

import os
import resource
import time
import zlib

import numpy as np

from submission_kit.cli import main
from submission_kit.pipeline import work
from submission_kit.vision.runtime import engines
from submission_kit.vision.toy import toy_engine

SECONDS_PER_IMAGE = float(os.environ.get("SECONDS_PER_IMAGE", 0))
DIARY = os.open(os.environ.get("DIARY", os.devnull), os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def record(kind, name):
    os.write(DIARY, f"{kind} {name} {time.time()}\n".encode())


def engine(spec):
    project = toy_engine(spec)

    def run(pixels):
        time.sleep(SECONDS_PER_IMAGE * len(pixels))
        for image in pixels:
            record("embedding", zlib.crc32(image))
        features = project(pixels)
        return np.tile(features, spec.architecture.width // features.shape[-1])

    return run


def watch_training(interval):
    from submission_kit.networks.training import checkpoints, loop

    count_step, resumable_map = loop._count_step, checkpoints.ResumableMap.__call__

    def counted(state, *sums):
        count_step(state, *sums)
        record("training", f"{len(state.history)}.{state.step}")
        time.sleep(0.03)

    def validated(journal, work, items):
        def slowly(item):
            time.sleep(float(os.environ.get("SECONDS_PER_DEV_BATCH", 0)))
            result = work(item)
            record("training", f"{journal.path.name}/{item}")
            return result

        return resumable_map(journal, slowly, items)

    checkpoints.SECONDS_BETWEEN_CHECKPOINTS, loop._count_step = interval, counted
    checkpoints.ResumableMap.__call__ = validated


def fitted(*arguments, fit=work.fitted):
    result = fit(*arguments)
    record("writing", "start")
    return result


if __name__ == "__main__":
    engines.openvino_engines = lambda requests, *_: [engine(spec) for spec, _ in requests]
    engines.cores = lambda: 2
    work.fitted = fitted
    if interval := os.environ.get("CHECKPOINT_SECONDS"):
        watch_training(float(interval))
    if largest := os.environ.get("LARGEST_FILE"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(largest), int(largest)))
    try:
        main()
    finally:
        record("end", "end")

"""`submission-kit` for tests that kill it: with a quick stand-in encoder, and a diary of its work.

DIARY names a file that gets a line, with the time, for each image embedded and each step trained.
"""

import os
import resource
import time
import zlib

import numpy as np

from submission_kit.cli import main
from submission_kit.pipeline import working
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
    from submission_kit.networks.training import loop as training

    count_step = training._count_step

    def counted(standing, *sums):
        count_step(standing, *sums)
        record("training", f"{len(standing.history)}.{standing.step}")
        time.sleep(0.03)

    training.SECONDS_BETWEEN_CHECKPOINTS, training._count_step = interval, counted


def fitted(*arguments, fit=working.fitted):
    result = fit(*arguments)
    record("writing", "start")
    return result


if __name__ == "__main__":
    engines.openvino_engines = lambda requests, *_: [engine(spec) for spec, _ in requests]
    engines.cores = lambda: 2
    working.fitted = fitted
    if interval := os.environ.get("CHECKPOINT_SECONDS"):
        watch_training(float(interval))
    if largest := os.environ.get("LARGEST_FILE"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(largest), int(largest)))
    try:
        main()
    finally:
        record("end", "end")

"""The report at a campaign's size: the time to write it, the time to open it, and its size.

    python -m benchmarks.report PICTURES [--images 19240] [--runs 8] [--work FOLDER]

The validation set has `--images` studies, the training set as many, and the test set a tenth.
Their images are 200 of those in the folder PICTURES, saved as JPEGs of 600 pixels. Every run writes
a different invented caption for every study, and names five neighbours. It needs Chromium.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import ImageOps

import submission_kit as kit
from benchmarks.measuring import show, timed
from benchmarks.scoring import synthetic_pairs
from evaluator.formats.caption_files import write_captions
from submission_kit.captioners.base import Captioner, Neighbour, Prediction, Settings
from submission_kit.datasets.images import load_image
from tests.report.chromium import DRAWN, chromium

SOURCES, SIDE = 200, 600


class ScrambledSettings(Settings, frozen=True):
    variant: int = 0


class Scrambled(Captioner[ScrambledSettings]):
    """The words of a random training caption, in a random order."""

    settings_type = ScrambledSettings

    def fit(self, data):
        self.save("captions", [(study.id, study.caption) for study in data.train])

    def predict(self, studies, *, final):
        known = self.load("captions", list[tuple[str, str]])
        random = np.random.default_rng([self.settings.variant, len(studies)])
        return [
            Prediction(
                " ".join(random.permutation(known[rows[0]][1].split())),
                neighbours=tuple(Neighbour(known[row][0], random.random()) for row in rows),
            )
            for rows in random.integers(len(known), size=(len(studies), 5))
        ]


def write_dataset(folder: Path, pictures: Path, images: int) -> None:
    (folder / "images").mkdir(parents=True)
    sources = []
    for number, path in enumerate(sorted(pictures.iterdir())[:SOURCES]):
        sources.append(folder.parent / f"{number}.jpg")
        ImageOps.contain(load_image(path), (SIDE, SIDE)).save(sources[-1], quality=85)
    captions = (reference for _, reference in synthetic_pairs(3 * images + 20_000))
    for split, size in {"train": images, "val": images, "test": images // 10}.items():
        names = [f"{split}_{number}" for number in range(size)]
        for number, name in enumerate(names):
            os.link(sources[number % len(sources)], folder / "images" / f"{name}.jpg")
        write_captions(folder / f"{split}.tsv", dict(zip(names, captions, strict=False)))


def seconds_to_open(page: Path, address: str) -> float:
    with chromium() as browser:
        tab = browser.new_page()
        tab.set_default_timeout(300_000)
        started = time.perf_counter()
        tab.goto(f"{page.as_uri()}#{address}")
        tab.wait_for_selector(DRAWN)
        return time.perf_counter() - started


def measure(work: Path, pictures: Path, images: int, runs: int) -> None:
    data, page, definition = work / "data", work / "report.html", work / "scrambled.toml"
    if not data.exists():
        write_dataset(data, pictures, images)
    definition.write_text('description = "Invented"\nmethod = "benchmarks.report:Scrambled"\n')
    folders = [work / "out" / str(variant) for variant in range(runs)]
    for variant, folder in enumerate(folders):
        kit.run(definition, data, folder, overrides={"variant": variant})

    written = timed("submission_kit", "report", *map(str, folders), "-o", str(page))
    figure = f"{written.seconds:.1f} s, {written.gigabytes:.1f} GB"
    show(f"Writing, {images:,} images and {runs} runs", figure, "60 s", written.seconds <= 60)
    megabytes = page.stat().st_size / 1e6
    show("Size", f"{megabytes:.1f} MB", "100 MB", megabytes < 100)
    for what, address in {"summary": "", "images, worst first": "view=images&order=worst"}.items():
        seconds = seconds_to_open(page, address)
        show(f"Opening at the {what}", f"{seconds:.1f} s", "3 s", seconds <= 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--images", type=int, default=19_240)
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--work", type=Path, help="Keeps the data and the runs for the next time.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        os.environ["SUBMISSION_KIT_CACHE"] = str(work / "cache")
        measure(work, options.pictures, options.images, options.runs)

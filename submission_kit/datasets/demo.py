"""A synthetic data set: scan-like pictures whose captions follow from what is drawn."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from evaluator.formats.caption_files import write_captions

SIZE = 256
SEED = 2021
CASES, IMAGES_PER_CASE, TWO_VIEW_STUDIES = 50, 4, 240

MODALITIES = {
    "ct": "Axial CT shows a {size} {finding} in the {side} kidney.",
    "mri": "Brain MRI: {size} {finding} of the {side} parietal lobe.",
    "radiograph": "Chest radiograph with a {size} {finding} over the {side} lung.",
    "ultrasound": "Ultrasound reveals a {size} {finding} within the {side} ovary.",
}
FINDINGS = {
    "mass": "solid enhancing mass",
    "cyst": "simple fluid cyst",
    "abscess": "thick rimmed abscess",
    "calcification": "cluster of punctate calcifications",
}
SIDES = {"right": -1, "left": 1}  # A patient's right is on the viewer's left.
RADII = {"small": 19, "large": 36}
CONCEPTS = {
    name: f"C9{number:06}" for number, name in enumerate([*MODALITIES, *FINDINGS, *SIDES, *RADII])
}


class Case(NamedTuple):
    modality: str
    finding: str
    side: str
    size: str

    @property
    def caption(self) -> str:
        template = MODALITIES[self.modality]
        return template.format(size=self.size, finding=FINDINGS[self.finding], side=self.side)


def write_demo(folder: Path) -> None:
    """Write the plain layout, split by image so that cases cross the sets, as in 2021."""
    random = np.random.default_rng(SEED)
    (folder / "images").mkdir()
    numbers = iter(random.permutation(CASES * IMAGES_PER_CASE))
    rows = {}
    for number, case in enumerate(itertools.islice(_cases(random), CASES)):
        anatomy = _draw(case, random)
        for _ in range(IMAGES_PER_CASE):
            name = f"demo{next(numbers):03}"
            _acquire(anatomy, random).save(folder / "images" / f"{name}.jpg", quality=90)
            rows[name] = (f"case{number:02}", case)
    names = sorted(rows)
    for split, part in {"train": names[:130], "val": names[130:160], "test": names[160:]}.items():
        write_captions(folder / f"{split}.tsv", {name: rows[name][1].caption for name in part})
    write_captions(folder / "cases.tsv", {name: rows[name][0] for name in names})
    concepts = {name: ";".join(CONCEPTS[fact] for fact in rows[name][1]) for name in names}
    write_captions(folder / "concepts.tsv", concepts)


def write_two_view_demo(folder: Path) -> None:
    """Write R2Gen's layout, with two pictures of each study."""
    random = np.random.default_rng(SEED)
    reports = []
    for number, case in enumerate(itertools.islice(_cases(random), TWO_VIEW_STUDIES)):
        name, anatomy = f"demo{number:03}", _draw(case, random)
        (folder / "images" / name).mkdir(parents=True)
        views = {f"{name}/0.jpg": anatomy, f"{name}/1.jpg": anatomy.rotate(90)}
        for path, view in views.items():
            _acquire(view, random).save(folder / "images" / path, quality=90)
        report = f"{case.caption} No other abnormality is seen."
        reports.append({"id": name, "report": report, "image_path": list(views)})
    annotation = {"train": reports[:168], "val": reports[168:192], "test": reports[192:]}
    (folder / "annotation.json").write_text(json.dumps(annotation), "utf-8")


def scans(count: int, random: np.random.Generator) -> list[Image.Image]:
    return [
        _acquire(_draw(case, random), random) for case in itertools.islice(_cases(random), count)
    ]


def _cases(random: np.random.Generator) -> Iterator[Case]:
    kinds = [Case(*facts) for facts in itertools.product(MODALITIES, FINDINGS, SIDES, RADII)]
    while True:
        yield from (kinds[index] for index in random.permutation(len(kinds)))


def _draw(case: Case, random: np.random.Generator) -> Image.Image:
    image = Image.new("L", (SIZE, SIZE))
    pen = ImageDraw.Draw(image)
    middle, build = SIZE / 2, random.uniform(0.88, 1.05)

    def oval(x: float, y: float, width: float, height: float, grey: int) -> None:
        left, top = middle + x - width, middle + y - height
        pen.ellipse((left, top, left + 2 * width, top + 2 * height), fill=grey)

    if case.modality == "ct":
        oval(0, 0, 120 * build, 88 * build, 70)
        oval(0, 0, 110 * build, 78 * build, 115)
        oval(0, 52 * build, 16, 15, 245)
    elif case.modality == "mri":
        oval(0, 0, 102 * build, 120 * build, 220)
        oval(0, 0, 95 * build, 113 * build, 25)
        oval(0, 0, 90 * build, 108 * build, 135)
        for side in SIDES.values():
            oval(9 * side, -8, 5, 34, 35)
    elif case.modality == "radiograph":
        pen.rectangle((8, 0, SIZE - 8, SIZE), fill=175)
        for side in SIDES.values():
            oval(56 * side, -6, 46 * build, 102 * build, 75)
        for top in range(20, 220, 28):
            pen.arc((14, top, SIZE - 14, top + 70), 195, 345, fill=150, width=4)
    else:
        pen.pieslice((-112, -230, SIZE + 112, 250), 42, 138, fill=95)

    x = SIDES[case.side] * random.uniform(44, 54)
    y, radius = random.uniform(-14, 24), RADII[case.size] * random.uniform(0.92, 1.08)
    if case.finding == "calcification":
        for across, down in random.uniform(-radius, radius, (int(radius * 0.7), 2)):
            oval(x + across, y + down, 3, 3, 255)
    else:
        oval(x, y, radius, radius, 0 if case.finding == "cyst" else 250)
        if case.finding == "abscess":
            oval(x, y, 0.6 * radius, 0.6 * radius, 45)
    return image


def _acquire(anatomy: Image.Image, random: np.random.Generator) -> Image.Image:
    """One picture of a case: a little turned, moved, blurred and noisy."""
    across, down = random.integers(-5, 6, 2).tolist()
    moved = anatomy.rotate(
        random.uniform(-4, 4), Image.Resampling.BILINEAR, translate=(across, down)
    )
    pixels = np.asarray(moved.filter(ImageFilter.GaussianBlur(1.2))) * random.uniform(0.92, 1.05)
    pixels = pixels + random.normal(0, 3, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

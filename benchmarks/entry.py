"""The whole entry, `captions concepts`, from large JPEG files and an empty cache.

    python -m benchmarks.entry DATA [--precision bfloat16] [--side 1024] [--out FOLDER]

DATA has the plain layout. Its images are enlarged until their shorter side has `--side` pixels.
The patch head is left out, as it is at a campaign's size. The time of checking and embedding
the images is projected to that size; `scale` in `captions` and `concepts` times the rest.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from PIL import Image

import submission_kit as kit
from benchmarks.captions import LABELLED, TEST
from benchmarks.scale import seconds
from evaluator.formats.ids import image_files
from submission_kit.pipeline.data import Data
from submission_kit.pipeline.options import Options
from submission_kit.pipeline.plan import make_plan
from submission_kit.vision.feature_bank import FeatureBank


def enlarge(source: Path, target: Path, side: int) -> None:
    (target / "images").mkdir(parents=True)
    for table in source.glob("*.tsv"):
        shutil.copyfile(table, target / table.name)
    for path in image_files(source):
        with Image.open(path) as image:
            size = tuple(length * side // min(image.size) for length in image.size)
            large = image.convert("RGB").resize(size, Image.Resampling.BICUBIC)
        large.save(target / "images" / f"{path.stem}.jpg", quality=90)


def embed(folder: Path, precision: str) -> None:
    data = Data(folder)
    checking = seconds(lambda: data.inventory)
    plan = make_plan("captions", data, Options(precision=precision))
    specs, images = plan.graph.root.settings.features(), list(plan.digests)
    bank = FeatureBank(plan.digests, plan.weights, precision)
    export = seconds(lambda: bank.prepare(specs, images[:1]))
    embedding = seconds(lambda: bank.prepare(specs, images))
    each = [taken / len(images) for taken in (checking, embedding)]
    print(f"{precision}: export {export:.0f} s, once")
    print(f"An image: {1000 * each[0]:.1f} ms to check, {1000 * each[1]:.1f} ms to embed")
    hours = (export + sum(each) * (LABELLED + TEST)) / 3600
    print(f"Projected to {LABELLED + TEST:,} images: {hours:.2f} h", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--precision", default="bfloat16")
    parser.add_argument("--side", type=int, default=1024)
    parser.add_argument("--out", type=Path, help="keeps the runs' folders")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        os.environ["SUBMISSION_KIT_CACHE"] = f"{work}/cache"
        folder, out = Path(work, options.data.name), options.out or Path(work, "out")
        enlarge(options.data, folder, options.side)
        embed(folder, options.precision)
        dataset = kit.open_dataset(folder, edition=2026)
        for run, overrides in {"concepts": {"patch_encoder": "none"}, "captions": {}}.items():
            metric = "rouge-1" if run == "captions" else None
            choices = {"overrides": overrides, "precision": options.precision, "metric": metric}
            record = kit.run(run, dataset, out / run, **choices).record
            main = record.main_score
            scores = (f"{split} {100 * of[main]:.2f}" for split, of in record.scores.items())
            print(f"{run}, {record.title(main)}: {', '.join(scores)}", flush=True)


if __name__ == "__main__":
    main()

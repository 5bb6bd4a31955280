"""Finished runs that need no encoder, and ways to read the page that is written of them."""

import base64
import gzip
import html
import json
import re
import shutil

import numpy as np

import submission_kit
from evaluator import read_captions
from evaluator.formats.caption_files import write_captions
from submission_kit.captioners.base import Captioner, Neighbour, Prediction, Settings
from submission_kit.datasets.images import load_image
from submission_kit.datasets.opening import open_dataset

MARKUP = '=</script><img src=x onerror="alert(1)"> 50% & more'

USERS_METRIC = """
from evaluator.metrics.base import Metric
from evaluator.metrics.measure import mean_of

class Brevity(Metric):
    name, titles = "brevity", {"brevity": "Brevity"}
    costly, seconds_per_pair = True, 100

    def measure(self, candidates, references, images=None):
        return {"brevity": mean_of([1 / len(text.split()) for text in candidates])}
"""


class PixelSettings(Settings, frozen=True):
    side: int = 16


class Pixels(Captioner[PixelSettings]):
    """The caption of the closest thumbnail. A seed above 0 enlarges the thumbnails."""

    settings_type = PixelSettings

    def fit(self, data):
        self.save("known", [(s.id, s.caption, self.small(s.images)) for s in data.train])
        self.save("history", [{"epoch": n, "loss": self.settings.side / n} for n in (1, 2, 3)])

    def small(self, views):
        side = self.settings.side + self.context.seed
        return np.ravel(load_image(views[0]).convert("L").resize((side, side))).tolist()

    def predict(self, studies, *, final):
        ids, captions, known = zip(*self.load("known", list), strict=True)
        made = []
        for views in studies:
            distances = np.abs(np.array(known) - self.small(views)).mean(axis=1) / 255
            rows = distances.argsort()[:3]
            near = tuple(Neighbour(ids[row], 1 - float(distances[row])) for row in rows)
            made.append(Prediction(captions[rows[0]], neighbours=near))
        return made


def run_pixels(work, data, side, **options):
    definition = work / f"pixels-{side}.toml"
    method = 'description = "Pixels"\nmethod = "tests.report.results:Pixels"'
    definition.write_text(f"{method}\n[settings]\nside = {side}\n")
    folder = work / "out" / f"{side}-{options.get('seed', 0)}"
    return submission_kit.run(definition, data, folder, **options)


def captions_with_everything(work):
    """Two runs with a sampled metric of a user's, one with outside scores, and shared cases."""
    data = shutil.copytree(open_dataset("demo").root, work / "scans")
    train, test = (read_captions(data / f"{split}.tsv") for split in ("train", "test"))
    write_captions(data / "test.tsv", test | {"demo160": MARKUP, "demo161": "An Ear by a duct."})
    pairs = zip([*train][:10], [*test][-10:], strict=True)
    write_captions(data / "cases.tsv", {name: pair[0] for pair in pairs for name in pair})
    (work / "mine.py").write_text(USERS_METRIC)
    metric = f"{work / 'mine.py'}:Brevity"
    good, poor = (run_pixels(work, data, side, metric=metric) for side in (16, 1))
    (work / "mine.py").write_text("raise SystemExit('The report ran this file.')")
    outside = work / "outside.csv"
    outside.write_text(
        "id,judge.v2\n" + "".join(f"{name},{n / 40}\n" for n, name in enumerate(test))
    )
    return [submission_kit.rescore(good, scores=outside), poor]


def write(folders, work, **options):
    return submission_kit.write_report(folders, work / "report.html", **options)


def boards(page):
    """The data that the page's script gets, by data set and split."""
    found = re.findall(r'data-board="(.*?)">(.*?)</script>', page)
    return {
        key: json.loads(data if data[0] == "{" else gzip.decompress(base64.b64decode(data)))
        for key, data in found
    }


def board_html(page, split):
    return re.search(rf'(?s)<section class="board"[^>]* data-split="{split}".*?</section>', page)[0]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def pictures(page):
    return [base64.b64decode(found) for found in re.findall(r"(?m)(?:^|>)(/9j/[\w+/=]+)", page)]

import os
import subprocess
import sys
from pathlib import Path

import pytest

from submission_kit.datasets.opening import open_dataset

SMALL_LSTM = {"hidden_dim": 16, "embedding_dim": 8, "max_words": 14, "epochs": 6}


class Kit:
    """Runs `watched_kit.py` on the demo, with the cache and results in a folder of its own."""

    def __init__(self, folder, weights):
        self.folder, self.weights = folder, weights
        self.diary_file = folder / "diary"
        folder.mkdir()

    def start(self, run, *words, out="run", **variables):
        settings = {"encoder": "DenseNet121", "weights": self.weights}
        settings |= {} if run == "cp4" else SMALL_LSTM
        options = [f"--set={key}={value}" for key, value in settings.items()]
        script, data = Path(__file__).with_name("watched_kit.py"), open_dataset("demo").root
        variables = {"DIARY": self.diary_file} | variables
        variables.setdefault("SUBMISSION_KIT_CACHE", self.folder / "cache")
        return subprocess.Popen(
            [sys.executable, script, "run", run, "--data", data, "--out", out, *options, *words],
            cwd=self.folder,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process):
        _, notes = process.communicate(timeout=600)
        assert process.returncode == 0, notes
        return notes

    def run(self, *arguments, out="run", **variables):
        self.finish(self.start(*arguments, out=out, **variables))
        return self.outputs(out)

    def outputs(self, out="run"):
        """The predictions, with their confidences to the last digit."""
        names = ("dev.tsv", "test.tsv", "submission.tsv", "details/test.json")
        return [(self.folder / out / name).read_text() for name in names]

    def diary(self, kind):
        lines = self.diary_file.read_text().splitlines() if self.diary_file.exists() else []
        rows = (line.split() for line in lines)
        return [(row[1], float(row[2])) for row in rows if len(row) == 3 and row[0] == kind]


@pytest.fixture
def new_kit(tmp_path):
    weights = tmp_path / "unread.weights.h5"
    weights.write_text("The stand-in encoder needs none.")
    return lambda name: Kit(tmp_path / str(name), weights)

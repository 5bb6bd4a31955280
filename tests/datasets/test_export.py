import json

import pytest

from evaluator.errors import InputError
from submission_kit.datasets.coco import export_coco
from submission_kit.datasets.opening import open_dataset
from tests.datasets.downloads import unpack

PLAIN = {"train.tsv": "a\tlung\n", "test.tsv": "c\n", "images/a.jpg": "", "images/c.jpg": ""}


def test_coco_export(tmp_path):
    dataset = open_dataset("demo-two-view")
    train, _, _ = export_coco(dataset, tmp_path)
    content = json.loads(train.read_text())
    assert [row["caption"] for row in content["annotations"]] == [s.caption for s in dataset.train]
    assert content["images"][0]["views"] == ["images/demo000/0.jpg", "images/demo000/1.jpg"]
    with pytest.raises(InputError, match="exists already"):
        export_coco(dataset, tmp_path)


def test_export_joins_no_other_data_set(tmp_path):
    dataset = open_dataset(unpack(tmp_path / "data", PLAIN))
    unpack(tmp_path / "out", {"captions_val.json": "mine"})
    with pytest.raises(InputError, match="exists already"):
        export_coco(dataset, tmp_path / "out")
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]

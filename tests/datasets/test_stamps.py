from submission_kit.datasets.opening import folder_stamp, open_dataset, stamp_covers
from tests.datasets.downloads import unpack

PLAIN = {"train.tsv": "a\tlung\n", "test.tsv": "c\n", "images/a.jpg": "", "images/c.jpg": ""}


def test_the_stamp_follows_the_files_but_not_the_runs(tmp_path):
    stamps = [folder_stamp(unpack(tmp_path, PLAIN))]
    assert folder_stamp(unpack(tmp_path, {"out/x/result.json": ""})) == stamps[0]
    for change in ({"images/a.jpg": "new"}, {"test.tsv": "c\n\n"}, {"dataset.toml": ""}):
        stamps.append(folder_stamp(unpack(tmp_path, change)))
    assert len(set(stamps)) == 4
    assert folder_stamp("demo") == folder_stamp("demo")


def test_the_stamp_does_not_cover_images_elsewhere(tmp_path):
    root = unpack(tmp_path / "data", PLAIN)
    assert stamp_covers(open_dataset(root))
    unpack(tmp_path, {"away/c.jpg": "", "data/dataset.toml": 'test.images = "../away"'})
    assert not stamp_covers(open_dataset(root))

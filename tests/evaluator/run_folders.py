"""Small run folders, written without running anything."""

import json

from evaluator.formats.caption_files import write_captions
from evaluator.results.folder import RunFiles, checksum

TRUTH = {
    f"image{number:02}": f"left{number} lung{number} mass{number} seen" for number in range(30)
}


def right_on(count):
    return {image: TRUTH[image] if at < count else "rib" for at, image in enumerate(TRUTH)}


def write_run(folder, predictions, references=TRUTH, settings=None, edition=None, **changes):
    """Three test captions occur in `train`, and three more in `dev`."""
    files, captions = RunFiles(folder), list(references.values())
    splits = {
        "train": {f"train{at}": captions[at] for at in range(3)},
        "dev": {f"dev{at}": captions[at] for at in range(3, 6)},
        "test": references,
    }
    for split, truth in splits.items():
        write_captions(files.references(split), truth)
        if split != "train":
            write_captions(files.predictions(split), predictions if split == "test" else truth)
            write_captions(files.constant(split), dict.fromkeys(truth, "seen"))
    run = changes.get("run", folder.name)
    record = {
        "format_version": 2,
        **dict.fromkeys(["run", "label", "key"], run),
        "trial": False,
        "seed": 0,
        "precision": "float32",
        "dataset": {
            **dict.fromkeys(["name", "fingerprint", "root", "split"], "toy"),
            "sizes": {split: len(truth) for split, truth in splits.items()},
            "published_as": None,
            "edition": edition,
        },
        "metric": "imageclef",
        "reported_split": "test",
        "scores": {"dev": {}, "test": {}},
        "outputs": {split: {"distinct": 1, "fallbacks": 0} for split in ("dev", "test")},
        "definition": {run: {"method": "toy", "settings": settings or {}, "parents": {}}},
        **dict.fromkeys(["text", "upload"]),
        **{name: [] for name in ("published", "departures", "notes")},
        **{name: {} for name in ("weights", "versions", "timings")},
        "engine": "toy",
        "files": {
            name: [(folder / name).stat().st_size, checksum(folder / name)] for name in files.walk()
        },
    }
    files.record.write_text(json.dumps(record | changes))
    return folder

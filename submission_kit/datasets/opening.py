"""From what the user typed after `--data` to a data set."""

from dataclasses import replace
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.datasets.dataset import Dataset, ImageKind, collector_paused
from submission_kit.datasets.imageclef import read_imageclef
from submission_kit.datasets.iu_xray import find_reports, read_iu_xray
from submission_kit.datasets.layout import LAYOUT_FILE
from submission_kit.store.cache import file_digest, section
from submission_kit.store.folders import ensure_entry

DEMOS = ("demo", "demo-two-view")
SYNTHETIC = "The demo is synthetic: its scores say nothing about real images."


@collector_paused()
def open_dataset(
    source: str | Path,
    *,
    train_on: ImageKind | None = None,
    test_on: ImageKind | None = None,
    edition: int | None = None,
) -> Dataset:
    """Open a folder, an IU X-Ray file of reports, `demo` or `demo-two-view`.

    `train_on` and `test_on` choose among a download's real and synthetic sets.
    `edition` is the ImageCLEF year, for a download whose ids do not give it.
    """
    if isinstance(source, str) and source in DEMOS:
        return replace(open_dataset(_demo_folder(source)), name=source, notes=(SYNTHETIC,))
    path = Path(source).expanduser().resolve()
    if not path.exists():
        raise InputError(
            f"{source}: no such folder. Give the folder that you unpacked the data set in, "
            f"or one of: {', '.join(DEMOS)}."
        )
    reports = None if (path / LAYOUT_FILE).exists() else find_reports(path)
    if reports:
        return read_iu_xray(reports)
    if path.is_file():
        raise InputError(f"{source} is a file. Give the data set's folder, with archives unpacked.")
    return read_imageclef(path)


def _demo_folder(name: str) -> Path:
    from submission_kit.datasets import demo

    drawing_code = file_digest(Path(demo.__file__))[:12]
    write = demo.write_demo if name == "demo" else demo.write_two_view_demo
    return ensure_entry(section("demo") / f"{name}-{drawing_code}", write)

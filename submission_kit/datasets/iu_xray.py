"""IU X-Ray in its three forms: R2Gen's, Kaggle's and Open-i's. The caption is the findings."""

import hashlib
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from evaluator.errors import InputError
from evaluator.formats.annotation import read_annotation
from evaluator.formats.ids import bare_id, image_files
from submission_kit.datasets.dataset import Dataset, Study

ANNOTATION, KAGGLE_REPORTS = "annotation.json", "indiana_reports.csv"
FORMS = (ANNOTATION, KAGGLE_REPORTS, "NLMCXR_reports.tgz", "ecgen-radiology")
R2GEN_SIZES = (2069, 296, 590)
# The real reports are under 10 kB each, and 31 MB unpacked.
MAX_REPORT_BYTES = 1_000_000
MAX_ARCHIVE_BYTES = 500_000_000

Report = tuple[str, str, list[str]]
"""A study's id, its findings and its images' names, the frontal view first where that is known."""


def find_reports(path: Path) -> Path | None:
    """The file or folder of reports that `path` is or holds, R2Gen's form first."""
    if path.is_file():
        return path if path.suffix.lower() in {".json", ".tgz"} or path.name in FORMS else None
    places = (path / inner / form for form in FORMS for inner in ("", "iu_xray", "NLMCXR_reports"))
    return next((place for place in places if place.exists()), None)


def read_iu_xray(source: Path) -> Dataset:
    if source.suffix.lower() == ".json":
        return _read_r2gen(source)
    if source.name == KAGGLE_REPORTS:
        return _split_reports(source.parent, list(_kaggle_reports(source)), "kaggle")
    root = source.parent.parent if source.parent.name == "NLMCXR_reports" else source.parent
    return _split_reports(root, [_open_i_report(*file) for file in _xml_files(source)], "open-i")


def _read_r2gen(path: Path) -> Dataset:
    root, annotation = path.parent, read_annotation(path)
    if not annotation.get("train"):
        raise InputError(f'{path}: there are no reports under "train".')
    # Open-i's own images, named <study>-<view>.png, stand in where R2Gen's copies are absent.
    originals = defaultdict(list)
    for image in image_files(root):
        originals[bare_id(image.name).rpartition("-")[0]].append(image)

    def views(name: str, listed: list[str]) -> tuple[Path, ...]:
        paths = tuple(root / "images" / image for image in listed)
        if not paths:
            raise InputError(f"{path}: study {name} has no image_path.")
        return paths if paths[0].exists() else tuple(originals.get(name, paths))

    train, val, test = (
        tuple(
            Study(report.id, views(report.id, list(report.image_path)), report.report)
            for report in annotation.get(split, ())
        )
        for split in ("train", "val", "test")
    )
    is_published = (len(train), len(val), len(test)) == R2GEN_SIZES
    return Dataset(
        root.name,
        root,
        train,
        val,
        test,
        metric="coco",
        text="r2gen",
        published_as="IU X-Ray" if is_published else None,
    )


def _kaggle_reports(path: Path) -> Iterator[Report]:
    import pandas as pd

    def table(file: Path, columns: list[str]) -> pd.DataFrame:
        try:
            rows = pd.read_csv(
                file, sep=None, engine="python", dtype=str, na_filter=False, encoding="utf-8-sig"
            )
            rows = rows.rename(columns=lambda name: name.strip().lower())[columns]
        except (KeyError, ValueError) as error:
            raise InputError(f"{file}: expected the columns {', '.join(columns)}.") from error
        return rows[rows["uid"].fillna("") != ""]

    views = table(path.with_name("indiana_projections.csv"), ["uid", "filename", "projection"])
    by_study = views.sort_values(["projection", "filename"]).groupby("uid")["filename"].agg(list)
    for uid, findings in table(path, ["uid", "findings"]).itertuples(index=False):
        yield f"CXR{uid}", findings, by_study.get(uid, [])


def _xml_files(source: Path) -> Iterator[tuple[str, bytes]]:
    """Read the archive in place: nothing is unpacked to disk."""
    if source.is_dir():
        for path in sorted(source.glob("[!.]*.xml")):
            with path.open("rb") as file:
                yield str(path), file.read(MAX_REPORT_BYTES + 1)
        return
    try:
        with tarfile.open(source) as archive:
            for member in archive:
                if member.offset_data + member.size > MAX_ARCHIVE_BYTES:
                    raise InputError(f"{source}: over {MAX_ARCHIVE_BYTES:,} bytes when unpacked.")
                is_report = member.isfile() and Path(member.name).match("[!.]*.xml")
                if is_report and (content := archive.extractfile(member)):
                    yield f"{source}: {member.name}", content.read(MAX_REPORT_BYTES + 1)
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"{source}: the archive is damaged. Download it again.") from error


def _open_i_report(place: str, content: bytes) -> Report:
    from defusedxml import ElementTree

    if len(content) > MAX_REPORT_BYTES:
        raise InputError(f"{place}: over the limit of {MAX_REPORT_BYTES:,} bytes for a report.")
    try:
        report = ElementTree.fromstring(content)
        name = report.find("uId").attrib["id"]
        views = [f"{image.attrib['id']}.png" for image in report.iter("parentImage")]
    except (ElementTree.ParseError, ValueError, AttributeError, KeyError) as error:
        raise InputError(f"{place}: not an Open-i report ({error}).") from error
    return name, report.findtext(".//AbstractText[@Label='FINDINGS']", ""), views


def _split_reports(root: Path, reports: list[Report], form: str) -> Dataset:
    images = {path.name: path for path in image_files(root)}
    excluded: Counter[str] = Counter()
    studies = []
    for name, findings, views in reports:
        if not findings.strip():
            excluded["no findings"] += 1
        elif not views:
            excluded["no image"] += 1
        else:
            paths = tuple(images.get(view, root / "images" / view) for view in views)
            studies.append(Study(name, paths, findings))
    # A hash of the study number gives every user the same sets, and it informs no caption.
    studies.sort(key=lambda study: hashlib.sha256(study.id.encode()).digest())
    train_end, val_end = round(0.7 * len(studies)), round(0.8 * len(studies))
    return Dataset(
        f"{root.name}-{form}",
        root,
        tuple(studies[:train_end]),
        tuple(studies[train_end:val_end]),
        tuple(studies[val_end:]),
        metric="coco",
        text="r2gen",
        notes=(
            "Split 70/10/20 by study, not by R2Gen's list: not comparable with the papers.",
            *(f"{count} studies left out: {reason}." for reason, count in excluded.items()),
        ),
    )

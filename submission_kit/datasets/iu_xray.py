"""IU X-Ray in its three forms: R2Gen's, Kaggle's and Open-i's. The caption is the findings."""

import hashlib
import posixpath
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evaluator.errors import InputError
from evaluator.formats.annotation import read_annotation
from evaluator.formats.ids import bare_id, describe, numeric_order, repeated
from submission_kit.datasets.dataset import Dataset, Study
from submission_kit.datasets.iu_reports import KAGGLE_REPORTS, KAGGLE_VIEWS, Report, read_reports
from submission_kit.datasets.listing import Listing, list_folder, summarised

ANNOTATION = "annotation.json"
FORMS = (ANNOTATION, KAGGLE_REPORTS, "NLMCXR_reports.tgz", "ecgen-radiology")
SPLITS = ("train", "val", "test")
R2GEN_SIZES = (2069, 296, 590)


def find_reports(path: Path) -> list[Path]:
    """The files or folders of reports that `path` is or holds, R2Gen's form first."""
    if path.is_file():
        return [path] if path.suffix.lower() in {".json", ".tgz"} or path.name in FORMS else []
    places = (path / inner / form for form in FORMS for inner in ("", "iu_xray", "NLMCXR_reports"))
    return [place for place in places if place.exists()]


def describes_its_folder(reports: Path) -> bool:
    """Whether these are reports of images that are there, and not a stray file of that name."""
    try:
        return any(study.images[0].exists() for study in read_iu_xray(reports).studies)
    except InputError:
        return False


def root_of(reports: Path) -> Path:
    return reports.parent.parent if reports.parent.name == "NLMCXR_reports" else reports.parent


def read_iu_xray(source: Path) -> Dataset:
    root = root_of(source)
    listing = list_folder(root)
    read = _read_r2gen if source.suffix.lower() == ".json" else _split_reports
    dataset = read(source, listing)
    if twice := repeated(study.id for study in dataset.studies):
        raise InputError(f"{source} has {describe(twice, 'repeated')}. Keep each study once.")
    other_forms = [form.relative_to(root).as_posix() for form in find_reports(root)]
    reasons = {
        **listing.skipped,
        **dict.fromkeys(listing.tables, "not a part of this form of IU X-Ray"),
        **dict.fromkeys(other_forms, "another form of the reports; give its path to use it"),
    }
    unused = {path: why for path, why in reasons.items() if path not in dataset.files.values()}
    return replace(dataset, holds_reports=True, ignored=summarised(unused))


def _read_r2gen(path: Path, listing: Listing) -> Dataset:
    root, annotation = listing.root, read_annotation(path)
    if not annotation.get("train"):
        raise InputError(f'{path}: there are no reports under "train".')
    # Open-i's own images, named <study>-<view>.png, stand in where R2Gen's copies are absent.
    originals = defaultdict(list)
    for name, image in _images_by_name(listing).items():
        originals[bare_id(name).rpartition("-")[0]].append(image)

    def views(name: str, listed: Sequence[str]) -> tuple[Path, ...]:
        paths = tuple(root / "images" / image for image in listed)
        if not paths:
            raise InputError(f"{path}: study {name} has no image_path.")
        if paths[0].exists() or name not in originals:
            return paths
        return tuple(sorted(originals[name], key=lambda image: numeric_order(image.name)))

    files = {"reports": path.relative_to(root).as_posix()}
    notes = [
        f"{len(reports):,} studies left out: they are under {key!r}, which names no set."
        for key, reports in annotation.items()
        if reports and key not in SPLITS
    ]
    indexed: dict[str, Report] = {}
    if beside := [form for form in find_reports(root) if form.name != ANNOTATION]:
        try:
            indexed = {report.id: report for report in read_reports(beside[0])}
            files |= _files_of(beside[0], root, "MeSH terms")
        except InputError:
            notes.append(f"No MeSH terms: {beside[0].name} cannot be read. `check` it to see why.")

    train, val, test = (
        tuple(
            # R2Gen's id is Open-i's, followed by that of the images.
            Study(
                report.id,
                views(report.id, report.image_path),
                report.report,
                _concepts(indexed.get(report.id.partition("_")[0])),
            )
            for report in annotation.get(split, ())
        )
        for split in SPLITS
    )
    return Dataset(
        root.name,
        root,
        train,
        val,
        test,
        metric="coco",
        text="r2gen",
        published_as="IU X-Ray" if (len(train), len(val), len(test)) == R2GEN_SIZES else None,
        notes=tuple(notes),
        files=files,
        test_order=f"as in {files['reports']}" if test else None,
        concept_names=_concept_names([*indexed.values()]),
    )


def _split_reports(source: Path, listing: Listing) -> Dataset:
    root, images, reports = listing.root, _images_by_name(listing), read_reports(source)
    excluded: Counter[str] = Counter()
    studies = []
    for report in reports:
        if not report.findings.strip():
            excluded["no findings"] += 1
        elif not report.views:
            excluded["no image"] += 1
        else:
            paths = tuple(images.get(view) or root / "images" / view for view in report.views)
            studies.append(Study(report.id, paths, report.findings, _concepts(report)))
    if not studies:
        raise InputError(f"{source} holds no report with findings and an image under its id.")
    # A hash of the study number gives every user the same sets, and it informs no caption.
    studies.sort(key=lambda study: hashlib.sha256(study.id.encode()).digest())
    train_end, val_end = round(0.7 * len(studies)), round(0.8 * len(studies))
    return Dataset(
        f"{root.name}-{'kaggle' if source.name == KAGGLE_REPORTS else 'open-i'}",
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
        files=_files_of(source, root, "reports"),
        test_order="by a hash of the study numbers",
        concept_names=_concept_names(reports),
    )


def _images_by_name(listing: Listing) -> dict[str, Path]:
    folders = {folder: listing.root / folder for folder in listing.images}
    return {name: folders[at] / name for at, names in listing.images.items() for name in names}


def _files_of(source: Path, root: Path, purpose: str) -> dict[str, str]:
    path = source.relative_to(root).as_posix()
    views = posixpath.join(posixpath.dirname(path), KAGGLE_VIEWS)
    return {purpose: path, "views": views} if source.name == KAGGLE_REPORTS else {purpose: path}


def _concepts(report: Report | None) -> tuple[str, ...] | None:
    return None if report is None or report.headings is None else tuple(report.headings)


def _concept_names(reports: Sequence[Report]) -> dict[str, str]:
    return {code: name for report in reports for code, name in (report.headings or {}).items()}

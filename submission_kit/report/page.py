"""One self-contained HTML page over stored results."""

import base64
import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jinja2

from evaluator.errors import InputError, first_few
from evaluator.files import atomic_path
from submission_kit.datasets.images import load_image
from submission_kit.report import charts
from submission_kit.report.gathering import Gaps, find_results
from submission_kit.report.sections import Section, sections
from submission_kit.report.summary import TITLES, describe_published, points

# Beyond this many images the thumbnails shrink, to keep the page at some tens of megabytes.
MANY_IMAGES = 4000


def write_report(
    folders: Iterable[Path | str],
    path: Path | str,
    *,
    images: bool = True,
    data: Path | str | None = None,
) -> Path:
    """Write the page for every finished run in or below `folders`.

    `data` is the folder of their data set, if that has moved.
    """
    path = Path(path)
    if path.suffix.lower() not in {".html", ".htm"}:
        raise InputError(f"{path}: the report is a web page, so its name should end in .html.")
    places = [Path(folder).resolve() for folder in folders]
    gaps = Gaps(places)
    parts = sections(find_results(places, gaps), gaps, Path(data) if data else None)
    if not parts:
        raise InputError("No finished run can be shown. Make one with `submission-kit run`.")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    templates.filters.update(points=points, published=describe_published)
    page = templates.get_template("page.html").render(
        sections=[(part, _thumbnails(part, gaps) if images else {}) for part in parts],
        gaps=gaps.lines,
        titles=TITLES,
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, "utf-8")
    return path


def _thumbnails(section: Section, gaps: Gaps) -> dict[str, list[str]]:
    side = 160 if len(section.images) <= MANY_IMAGES else 72
    with ThreadPoolExecutor() as pool:
        encoded = pool.map(partial(_encoded, side=side), section.images.values())
        made = dict(zip(section.images, encoded, strict=True))
    if lost := [name for name, views in section.images.items() if len(made[name]) < len(views[:2])]:
        gaps.add(
            f"{section.dataset}: the images of {first_few(lost)} cannot be read. "
            "If the data set has moved, name its folder with --data."
        )
    return made


def _encoded(views: list[Path], side: int) -> list[str]:
    """Base64 JPEGs of a study. Results outlive their data set, so a lost image is left out."""
    thumbnails = []
    for view in views[:2]:
        try:
            image = load_image(view)
        except InputError:
            continue
        image.thumbnail((side, side))
        image.save(buffer := io.BytesIO(), "JPEG", quality=60, optimize=True)
        thumbnails.append(base64.b64encode(buffer.getvalue()).decode())
    return thumbnails

"""One self-contained HTML page over stored results."""

import base64
import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jinja2

from evaluator.errors import InputError
from evaluator.files import atomic_path
from submission_kit.datasets.images import load_image
from submission_kit.report import charts
from submission_kit.report.sections import Section, find_results, sections
from submission_kit.report.summary import TITLES, describe_published, points

# Beyond this many images the thumbnails shrink, to keep the page at some tens of megabytes.
MANY_IMAGES = 4000


def write_report(folders: Iterable[Path | str], path: Path | str, *, images: bool = True) -> Path:
    """Write the page for every finished run in or below `folders`."""
    path = Path(path)
    if path.suffix.lower() not in {".html", ".htm"}:
        raise InputError(f"{path}: the report is a web page, so its name should end in .html.")
    parts = sections(find_results(folders))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    templates.filters.update(points=points, published=describe_published)
    page = templates.get_template("page.html").render(
        sections=[(part, _thumbnails(part) if images else {}) for part in parts],
        titles=TITLES,
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, "utf-8")
    return path


def _thumbnails(section: Section) -> dict[str, list[str]]:
    side = 160 if len(section.images) <= MANY_IMAGES else 72
    with ThreadPoolExecutor() as pool:
        encoded = pool.map(partial(_encoded, side=side), section.images.values())
        return dict(zip(section.images, encoded, strict=True))


def _encoded(views: list[str], side: int) -> list[str]:
    """Base64 JPEGs of a study. Results outlive their data set, so a lost image is left out."""
    thumbnails = []
    for view in views[:2]:
        try:
            image = load_image(Path(view))
        except InputError:
            continue
        image.thumbnail((side, side))
        image.save(buffer := io.BytesIO(), "JPEG", quality=60, optimize=True)
        thumbnails.append(base64.b64encode(buffer.getvalue()).decode())
    return thumbnails

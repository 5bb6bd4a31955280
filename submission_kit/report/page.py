"""One self-contained HTML page over stored results."""

import base64
import gzip
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from evaluator.collector import collector_paused
from evaluator.comparison.entries import without_folders
from evaluator.comparison.rendering import render
from evaluator.errors import InputError
from evaluator.files import StrPath, atomic_path
from evaluator.text.alignment import points
from evaluator.text.inert import printable
from submission_kit.report import charts, figures, web
from submission_kit.report.browsing import browsing_data
from submission_kit.report.gathering import Gaps, find_results
from submission_kit.report.pictures import SMALL, Album
from submission_kit.report.runs import read_runs
from submission_kit.report.sections import Section, System, sections
from submission_kit.report.summary import describe_published
from submission_kit.report.verdict import verdict

# They share one scope, in this order.
SCRIPTS = (
    "dom",
    "formulas",
    "board",
    "address",
    "exports",
    "studies",
    "browser",
    "concepts",
    "page",
)
# They stand out from each other, on a light page and on a dark one.
COLOURS = (
    "#2f74d0", "#e0781f", "#1f9e78", "#d1467f", "#8a63d2",
    "#b39a12", "#2aa9c9", "#a0623c", "#6f9b1e", "#d93a30",
)  # fmt: skip
GREY = "#8a919c"
_GOLDEN_ANGLE = 137.508
# For texts and pictures together. The pictures give way.
PAGE_BYTES = 94_000_000
# Below this size a board's captions stay plain text, which a search of the file can find.
_COMPRESSED_FROM = 500_000


@collector_paused()
def write_report(
    folders: StrPath | Iterable[StrPath],
    path: StrPath,
    *,
    images: bool = True,
    data: StrPath | None = None,
) -> Path:
    """Write the page for every finished run in or below `folders`.

    What cannot be shown is named, on the page and on standard error.

    Args:
        images: Whether the page holds pictures.
        data: The folder of the runs' data set, if it has moved.
    """
    path = Path(path)
    if path.suffix.lower() not in {".html", ".htm"}:
        raise InputError(f"{path}: the report is a web page, so its name should end in .html.")
    if data and not Path(data).is_dir():
        raise InputError(f"{data} is not a folder. --data names the folder of the data set.")
    given = [folders] if isinstance(folders, str | PathLike) else folders
    places = [Path(folder).resolve() for folder in given]
    gaps = Gaps(places)
    shown = sections(read_runs(find_results(places, gaps), gaps), gaps)
    if not shown:
        raise InputError("No finished run can be shown. Make one with `submission-kit run`.")

    album = Album(shown if images else [], gaps, Path(data) if data else None)
    colours = _colours(shown)
    boards = [board for section in shown for board in section.boards]

    def colour(system: System) -> str:
        return colours[system]

    packed = {board: _packed(browsing_data(board, album, colour)) for board in boards}
    pictures, left_out = album.encoded(room=PAGE_BYTES - sum(map(len, packed.values())))
    script = "\n".join(_source(f"{name}.js") for name in SCRIPTS)
    parts = (
        _templates()
        .get_template("page.html")
        .generate(
            sections=shown,
            colour=colour,
            charts={board: charts.charts_of(board, gaps) for board in boards if board.comparison},
            packed=packed,
            pictures=Markup("\n".join(pictures)),
            left_out=left_out,
            reduced_side=SMALL,
            gaps=gaps.lines,
            style=Markup(_source("page.css")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(parts)
    return path


def _source(name: str) -> str:
    return files(web).joinpath(name).read_text("utf-8")


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters.update(
        points=points,
        thousands="{:,}".format,
        published=describe_published,
        without_folders=without_folders,
    )
    templates.globals.update(
        verdict=verdict,
        render=render,
        score_axis=charts.score_axis,
        best_score=figures.best_score,
        score_on=figures.score_on,
        wins=figures.wins,
    )
    return templates


def _colours(shown: Sequence[Section]) -> dict[System, str]:
    """Within a section, a label has one colour on every split, and no two share one."""
    colours = {}
    for section in shown:
        numbers: dict[str, int] = {}
        for system in (of for board in (section.opening, *section.boards) for of in board.systems):
            if system.is_control:
                colours[system] = GREY
            elif (number := numbers.setdefault(system.label, len(numbers))) < len(COLOURS):
                colours[system] = COLOURS[number]
            else:
                colours[system] = f"hsl({number * _GOLDEN_ANGLE % 360:.0f} 45% 55%)"
    return colours


def _packed(data: object) -> Markup:
    """JSON that cannot end the element that holds it, or gzipped JSON in base 64."""
    content = msgspec.json.encode(data)
    if len(content) < _COMPRESSED_FROM:
        return Markup(content.decode().replace("<", r"\u003c"))
    return Markup(base64.b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode())

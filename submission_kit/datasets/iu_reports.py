"""IU X-Ray's reports as Kaggle and Open-i publish them, with their MeSH terms."""

import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

from evaluator.errors import InputError
from evaluator.files import read_lines
from evaluator.formats.cells import likeliest_separator, split_lines
from evaluator.formats.columns import heading_key

KAGGLE_REPORTS, KAGGLE_VIEWS = "indiana_reports.csv", "indiana_projections.csv"
# The real reports are under 10 kB each, and 31 MB unpacked.
MAX_REPORT_BYTES = 1_000_000
MAX_ARCHIVE_BYTES = 500_000_000


class Report(NamedTuple):
    """One study's report. `views` names its images, the frontal one first where that is known.

    `headings` maps a code for each of the radiologists' MeSH headings to its name. It is empty
    for a normal study, and None for one that was not indexed.
    """

    id: str
    findings: str
    views: list[str]
    headings: dict[str, str] | None


def read_reports(source: Path) -> list[Report]:
    if source.name == KAGGLE_REPORTS:
        return list(_kaggle_reports(source))
    return [_open_i_report(*file) for file in _xml_files(source)]


def _headings(terms: list[str]) -> dict[str, str] | None:
    """MeSH headings by code. `Aorta, Thoracic/tortuous` has the code `AORTA_THORACIC`."""
    names = [" ".join(term.partition("/")[0].split()) for term in terms]
    headings = {"_".join(re.findall(r"\w+", name.upper())): name for name in names if name}
    if not headings or "NO_INDEXING" in headings:
        return None
    return {code: name for code, name in headings.items() if code != "NORMAL"}


def _kaggle_reports(path: Path) -> Iterator[Report]:
    views = _records(path.with_name(KAGGLE_VIEWS), ["uid", "filename", "projection"])
    by_study = defaultdict(list)
    for view in sorted(views, key=lambda view: (view["projection"].lower(), view["filename"])):
        by_study[view["uid"]].append(view["filename"])
    for row in _records(path, ["uid", "findings"]):
        headings = _headings(row.get("mesh", "").split(";"))
        yield Report(f"CXR{row['uid']}", row["findings"], by_study[row["uid"]], headings)


def _records(path: Path, columns: list[str]) -> Iterator[dict[str, str]]:
    """The rows below the header that has `columns`, by heading."""
    lines = read_lines(path)
    rows = split_lines(lines, likeliest_separator(lines), str(path))
    tops = (list(map(heading_key, cells)) for _, cells in rows)
    header = next((keys for keys in tops if set(columns) <= set(keys)), None)
    if header is None:
        raise InputError(f"{path}: expected the columns {', '.join(columns)}.")
    for number, cells in rows:
        if "".join(cells[len(header) :]).strip():
            raise InputError(f"{path}, line {number}: more cells than headings. Quote the text.")
        record = dict(zip(header, chain(map(str.strip, cells), repeat("")), strict=False))
        if record["uid"]:  # A spreadsheet may have made a decimal of it.
            yield record | {"uid": record["uid"].removesuffix(".0")}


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
    findings = report.findtext(".//AbstractText[@Label='FINDINGS']", "")
    terms = [term.text or "" for term in report.iterfind(".//MeSH/major")]
    return Report(name, findings, views, _headings(terms))

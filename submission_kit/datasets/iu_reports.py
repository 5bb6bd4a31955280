"""IU X-Ray's reports as Kaggle and Open-i publish them, with their MeSH terms."""

import csv
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evaluator.errors import InputError

KAGGLE_REPORTS, KAGGLE_VIEWS = "indiana_reports.csv", "indiana_projections.csv"
# The real reports are under 10 kB each, and 31 MB unpacked.
MAX_REPORT_BYTES = 1_000_000
MAX_ARCHIVE_BYTES = 500_000_000


class Report(NamedTuple):
    """`views` names the images, the frontal one first where that is known.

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
    """A term such as `Aorta, Thoracic/tortuous` has the code `AORTA_THORACIC`."""
    names = [" ".join(term.partition("/")[0].split()) for term in terms]
    headings = {"_".join(re.findall(r"\w+", name.upper())): name for name in names if name}
    if not headings or "NO_INDEXING" in headings:
        return None
    return {code: name for code, name in headings.items() if code != "NORMAL"}


def _kaggle_reports(path: Path) -> Iterator[Report]:
    import pandas as pd

    def table(file: Path, columns: list[str]) -> pd.DataFrame:
        try:
            rows = pd.read_csv(
                file, sep=None, engine="python", dtype=str, na_filter=False, encoding="utf-8-sig"
            )
            rows = rows.rename(columns=lambda name: name.strip().lower()).fillna("")
            return rows[rows[columns]["uid"] != ""]
        except FileNotFoundError as error:
            raise InputError(f"{file} is missing. It is part of Kaggle's download.") from error
        except (KeyError, ValueError, csv.Error) as error:
            raise InputError(f"{file}: expected the columns {', '.join(columns)}.") from error

    views = table(path.with_name(KAGGLE_VIEWS), ["uid", "filename", "projection"])
    by_study = defaultdict(list)
    for view in views.sort_values(["projection", "filename"]).to_dict("records"):
        by_study[view["uid"].strip()].append(view["filename"].strip())
    for row in table(path, ["uid", "findings"]).to_dict("records"):
        uid, terms = row["uid"].strip(), row.get("mesh", "").split(";")
        yield Report(f"CXR{uid}", row["findings"], by_study[uid], _headings(terms))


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

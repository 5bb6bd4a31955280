"""Copy the stored measurements into the manual.

    python -m benchmarks.scoring > benchmarks/measured/scoring.txt
    python -m benchmarks.pages

A page marks the place with `<!-- measured: scoring.txt -->`, and `<!-- end -->` on a later line.
"""

import re
from pathlib import Path

MEASURED = Path(__file__).parent / "measured"
PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
PLACE = re.compile(r"(<!-- measured: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page: str) -> str:
    def fill(place: re.Match[str]) -> str:
        output = (MEASURED / place[2]).read_text("utf-8")
        block = output if place[2].endswith(".md") else f"```text\n{output}```\n"
        return f"{place[1]}{block}{place[3]}"

    return PLACE.sub(fill, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text("utf-8")), "utf-8")

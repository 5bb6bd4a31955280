"""The kit as pip installs it, used from an empty folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ONLY = """
import sys
allowed = {"evaluator", "submission_kit", *sys.stdlib_module_names, *sys.argv.pop(1).split()}

class Light:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in allowed and not name.startswith("_"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Light())
from submission_kit.cli import main
main()
"""


def light(*words):
    """Run the command with only the listed packages to import, and `regex`, which NLTK brings."""
    names = re.findall(r"^\w+", (ROOT / "requirements-light.txt").read_text(), re.M)
    command = [sys.executable, "-c", ONLY, " ".join([*names, "regex"]), *words]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    "command",
    [
        "score a.tsv b.tsv",
        "score a.tsv b.tsv --metric coco --no-meteor",
        "compare a.tsv b.tsv --references b.tsv",
        "package a.tsv --ids b.tsv --edition 2026 -o submission.zip",
        "validate a.tsv --ids b.tsv --edition 2018",
    ],
)
def test_the_light_requirements_are_enough(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("a.tsv").write_text("x\tleft renal cyst\ny\tnormal chest\n")
    Path("b.tsv").write_text("x\tleft lung mass\ny\tnormal chest film\n")
    done = light(*command.split())
    assert done.returncode == 0, done.stderr


def test_a_run_in_a_light_install_says_what_is_missing():
    done = light("run", "cp4")
    assert done.returncode == 1
    assert re.fullmatch(r"Error: This command needs \w+, .*\n", done.stderr)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_kit_runs_the_demo(tmp_path, way):
    def pip(*words):
        subprocess.run([sys.executable, "-m", "pip", *words, "--quiet", "--no-deps"], check=True)

    source, site, empty = f"git+{ROOT.as_uri()}", tmp_path / "site", tmp_path / "empty"
    if way == "wheel":
        copy = shutil.copytree(
            ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "out", "data")
        )
        pip("wheel", copy, "--wheel-dir", tmp_path)
        (source,) = tmp_path.glob("*.whl")
    pip("install", source, "--target", site)
    empty.mkdir()
    options = {"cwd": empty, "env": os.environ | {"PYTHONPATH": str(site)}, "check": True}
    where = "from submission_kit import runs, cli; print(runs.__file__, cli.__file__)"
    found = subprocess.run([sys.executable, "-c", where], capture_output=True, text=True, **options)
    assert all(path.startswith(str(site)) for path in found.stdout.split())
    for words in ("run constant", "run cp19 --trial", "report"):
        subprocess.run([site / "bin/submission-kit", *words.split()], **options)
    assert (empty / "out/demo/constant/submission.tsv").exists()
    assert (empty / "out/report.html").exists()


@pytest.mark.parametrize(
    ("listing", "installs"), [("GPU 0: NVIDIA L4", True), ("No devices", False)]
)
def test_make_installs_cuda_where_there_is_a_card(tmp_path, listing, installs):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {listing}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    environment = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = ["make", "--dry-run", "run", f"VENV={tmp_path / 'venv'}"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "submission-kit run cp19" in done.stdout
    assert ("[cuda]" in done.stdout) == installs


def test_every_package_is_listed_for_the_wheel():
    listed = set(
        re.findall(
            r"^    ((?:evaluator|submission_kit)[\w.]*)$", (ROOT / "setup.cfg").read_text(), re.M
        )
    )
    folders = (path.parent.relative_to(ROOT) for path in ROOT.glob("[es]*/**/__init__.py"))
    assert {".".join(folder.parts) for folder in folders} <= listed

"""BERTScore and AlignScore beside PyTorch, and the memory that a whole test set takes.

    python -m benchmarks.model_metrics speed  MODELS CAPTIONS.tsv... --peer PYTHON
    python -m benchmarks.model_metrics memory MODELS CAPTIONS.tsv...
    python -m benchmarks.model_metrics sentences

PYTHON has bert-score, transformers 4.49 and NLTK. `speed` makes full-size random models in the
folder MODELS if they are not there. It needs 600 captions. Both sides are timed as whole
processes, with an empty cache unless it says otherwise. AlignScore and `sentences` need NLTK's
punkt_tab, which `sentences` checks against the original program's splits in the test fixtures.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
from pathlib import Path

from benchmarks import measuring
from benchmarks.measuring import Run, show, show_speedup, timed
from evaluator.formats.caption_files import read_captions
from evaluator.text.preprocessing import rouge_text

PEER = "benchmarks.model_metrics_peer"
FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures" / "ranking"
TEST_SET = 19_240


def speed(captions: list[str], options: argparse.Namespace, folder: Path) -> None:
    for name in ("deberta", "alignscore"):
        if not (options.models / name).is_dir():
            peer(options.peer, f"make_{name}", options.models / name)
    for name, model, layer, count in (
        ("RoBERTa", "FacebookAI/roberta-base", 10, options.pairs),
        ("DeBERTa", options.models / "deberta", 40, options.deberta_pairs),
    ):
        # Preprocessing a second time changes nothing, so both sides score the same text.
        references, first, second = (
            write(folder / f"{n}.tsv", [rouge_text(text) for text in captions[n : n + count]])
            for n in (0, 200, 400)
        )
        theirs = {
            c: peer(options.peer, "bertscore", c, references, model, layer) for c in (first, second)
        }
        for what, candidates, precision, cache, target, tolerance in (
            ("cold", first, "float32", "shared", 2, 1e-5),
            ("second submission", second, "float32", "shared", 4, 1e-5),
            ("cold, bfloat16", first, "bfloat16", "own", 4, 1e-3),
        ):
            flags = (f"--model=bertscore={model}", f"--precision={precision}")
            ours = score(folder / name / cache, candidates, references, "bertscore", *flags)
            compare(f"{name}, {count} pairs, {what}", ours, theirs[candidates], target, tolerance)

    count, model = options.alignscore_pairs, options.models / "alignscore"
    files = [write(folder / f"{n}.tsv", captions[n : n + count]) for n in (200, 0)]
    ours = score(folder / "alignscore", *files, "alignscore", f"--model=alignscore={model}")
    compare(
        f"AlignScore, {count} pairs, cold",
        ours,
        peer(options.peer, "alignscore", *files, model),
        8,
        1e-5,
    )


def memory(captions: list[str], options: argparse.Namespace, folder: Path) -> None:
    """All 40 blocks for all pairs take an hour, so by default the two costs are measured apart."""
    shuffler = random.Random(0)  # Shuffled words make every caption distinct.
    words = [caption.split() for caption in shuffler.choices(captions, k=2 * TEST_SET)]
    texts = [" ".join(shuffler.sample(some, len(some))) for some in words]

    def peak(pairs: int, layer: int) -> float:
        files = [write(folder / f"{n}.tsv", texts[n : n + pairs]) for n in (0, TEST_SET)]
        flags = (f"--model=bertscore={options.models / 'deberta'}", f"--layer={layer}")
        return score(folder / f"{pairs}-{layer}", *files, "bertscore", *flags).gigabytes

    whole, blocks = peak(options.test_pairs, options.layer), peak(8, 40) - peak(8, options.layer)
    figure = (
        f"{whole + blocks:.1f} GB ({whole:.1f} to block {options.layer}, {blocks:.1f} more to 40)"
    )
    show(f"DeBERTa, {options.test_pairs:,} pairs", figure, "<= 6 GB", whole + blocks <= 6)


def sentences() -> None:
    from submission_kit.metrics.punkt import sentence_splitter

    split = sentence_splitter()
    texts = json.loads((FIXTURES / "captions.json").read_text("utf-8"))
    pairs = json.loads((FIXTURES / "alignscore" / "expected.json").read_text("utf-8"))["pairs"]
    same = [
        split(text[side]) == pair[f"{side}_sentences"]
        for text, pair in zip(texts, pairs, strict=True)
        for side in ("candidate", "reference")
    ]
    show("Texts split as by the original", f"{sum(same)} of {len(same)}", "all", all(same))


def score(cache: Path, candidates: Path, references: Path, metric: str, *flags: str) -> Run:
    os.environ["SUBMISSION_KIT_CACHE"] = str(cache)
    command = ("score", str(candidates), str(references), f"--metric={metric}", "--json")
    return timed("submission_kit", *command, *flags)


def peer(python: str, *arguments: object) -> Run:
    command = [python, measuring.__file__, PEER, *map(str, arguments)]
    return Run(*json.loads(subprocess.check_output(command)))


def compare(what: str, ours: Run, theirs: Run, target: float, tolerance: float) -> None:
    reported = json.loads(theirs.output)
    remark = f", {reported['seconds']:.1f} s once loaded"
    show_speedup(what, ours.seconds, theirs.seconds, target, remark)
    gap = abs(next(iter(json.loads(ours.output)["scores"].values())) - reported["mean"])
    show("  difference of the means", f"{gap:.1e}", f"<= {tolerance:g}", gap <= tolerance)
    figure = f"{ours.gigabytes:.1f} GB against {theirs.gigabytes:.1f} GB"
    show("  peak memory", figure, "<= 6 GB", ours.gigabytes <= 6)


def write(path: Path, texts: list[str]) -> Path:
    rows = (f"image{n}\t{' '.join(text.splitlines())}" for n, text in enumerate(texts))
    path.write_text("\n".join(rows), "utf-8")
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("mode", choices=["speed", "memory", "sentences"])
    parser.add_argument("models", type=Path, nargs="?")
    parser.add_argument("captions", type=Path, nargs="*")
    parser.add_argument("--peer")
    parser.add_argument("--pairs", type=int, default=200, help="with RoBERTa, at most 200")
    parser.add_argument("--deberta-pairs", type=int, default=64)
    parser.add_argument("--alignscore-pairs", type=int, default=100)
    parser.add_argument("--test-pairs", type=int, default=TEST_SET, help="for memory")
    parser.add_argument("--layer", type=int, default=1, help="for memory")
    options = parser.parse_args()
    if options.mode == "sentences":
        sentences()
    else:
        captions = [text for path in options.captions for text in read_captions(path).values()]
        with tempfile.TemporaryDirectory() as scratch:
            {"speed": speed, "memory": memory}[options.mode](captions, options, Path(scratch))

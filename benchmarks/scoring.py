"""Time `score` beside the usual tools, as whole processes on distinct synthetic captions.

    python -m benchmarks.scoring [--full] [--reports annotation.json]

The NLTK loop needs minutes for 220,000 pairs, so by default that time is projected from its rate
on 10,000, and marked. `--full` measures it. `--reports` also checks the `visualgpt` convention
against the Stanford tokeniser on real reports, which needs Java.
"""

import argparse
import json
import string
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Run, show, show_speedup, timed

SMALL, LARGE, HUGE = 10_000, 220_000, 2_200_000
_WORD_TYPES = 60_000
_SYLLABLES = [first + second for first in "bcdfglmnprstv" for second in "aeiou"]
_ENDINGS = ["", "s", "al", "ic", "ing", "ed", "ation", "osis", "ly", "ous"]
_COMMON = ["the", "of", "and", "in", "with", "a", "is", "at", "to", "no", "(arrow)", "T2-weighted"]


def synthetic_pairs(count: int) -> Iterator[tuple[str, str]]:
    """Captions of about 21 words with Zipf's frequencies. A candidate keeps half its reference."""
    import numpy as np

    random = np.random.default_rng(0)
    invented = [
        "".join(random.choice(_SYLLABLES, 3)) + random.choice(_ENDINGS) for _ in range(_WORD_TYPES)
    ]
    words = np.array(_COMMON + invented, dtype=object)
    shares = np.cumsum(1 / np.arange(2, len(words) + 2) ** 1.1)
    for _ in range(count // SMALL):
        ends = np.cumsum(8 + random.geometric(1 / 13, SMALL)).tolist()
        truth, noise = np.searchsorted(shares, random.random((2, ends[-1])) * shares[-1])
        guess = np.where(random.random(ends[-1]) < 0.5, truth, noise)
        sides = words[guess].tolist(), words[truth].tolist()
        for start, end in zip([0, *ends], ends, strict=False):
            candidate, reference = (" ".join(side[start:end]).capitalize() for side in sides)
            yield f"{candidate}.", f"{reference}."


def write_pairs(folder: Path, count: int) -> list[str]:
    paths = [folder / f"{side}-{count}.tsv" for side in ("predictions", "references")]
    with paths[0].open("w") as predictions, paths[1].open("w") as references:
        for number, (candidate, reference) in enumerate(synthetic_pairs(count)):
            predictions.write(f"image{number}\t{candidate}\n")
            references.write(f"image{number}\t{reference}\n")
    return [str(path) for path in paths]


def _plain_read(path: str) -> dict[str, str]:
    return dict(line.split("\t") for line in Path(path).read_text().splitlines())


def nltk_loop(predictions: str, references: str) -> dict:
    """The organisers' steps, pair by pair. Only its time counts: today's NLTK scores otherwise."""
    from nltk.stem.snowball import SnowballStemmer
    from nltk.tokenize import word_tokenize
    from nltk.translate.bleu_score import sentence_bleu

    from evaluator.text.preprocessing import STOPWORDS

    warnings.simplefilter("ignore")
    stemmer = SnowballStemmer("english")
    punctuation = str.maketrans("", "", string.punctuation)

    def tokens(text: str) -> list[str]:
        words = word_tokenize(text.lower().translate(punctuation), preserve_line=True)
        return [stemmer.stem(word) for word in words if word not in STOPWORDS]

    start = time.perf_counter()
    predicted = _plain_read(predictions)
    for image, reference in _plain_read(references).items():
        sentence_bleu([tokens(reference)], tokens(predicted[image]))
    return {"loop_seconds": time.perf_counter() - start}


def pycocoevalcap(predictions: str, references: str) -> dict:
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    sides = [
        {image: [text] for image, text in _plain_read(path).items()}
        for path in (references, predictions)
    ]
    return {
        "bleu_4": Bleu(4).compute_score(*sides, verbose=0)[0][3],
        "rouge_l": Rouge().compute_score(*sides)[0],
        "cider_d": Cider().compute_score(*sides)[0],
    }


PEERS = {"nltk": nltk_loop, "pycocoevalcap": pycocoevalcap}


def kit(files: list[str], *options: str) -> Run:
    return timed("evaluator", "score", *files, "--json", *options)


def peer(name: str, files: list[str]) -> Run:
    return timed("benchmarks.scoring", "--peer", name, *files)


def measure_speed(folder: Path, full: bool) -> None:
    files = write_pairs(folder, SMALL)
    loop = peer("nltk", files)
    show_speedup(f"ImageCLEF BLEU, {SMALL:,} pairs", kit(files).seconds, loop.seconds, 3)

    ours = kit(files, "--metric", "coco", "--text", "none", "--no-meteor")
    theirs = peer("pycocoevalcap", files)
    show_speedup(f"COCO without METEOR, {SMALL:,} pairs", ours.seconds, theirs.seconds, 5)
    scores = json.loads(ours.output)["scores"]
    error = max(abs(scores[key] - value) for key, value in json.loads(theirs.output).items())
    show("  difference from pycocoevalcap", f"{error:.1e}", "< 1e-9", error < 1e-9)

    files = write_pairs(folder, LARGE)
    large = kit(files)
    projected = loop.seconds + json.loads(loop.output)["loop_seconds"] * (LARGE / SMALL - 1)
    seconds, remark = (peer("nltk", files).seconds, "") if full else (projected, ", projected")
    show_speedup(f"ImageCLEF BLEU, {LARGE:,} pairs", large.seconds, seconds, 10, remark)

    huge = kit(write_pairs(folder, HUGE))
    growth = huge.seconds / large.seconds
    figure = f"{growth:.1f}x the time of {LARGE:,} ({huge.seconds:.0f} s)"
    show(f"ImageCLEF BLEU, {HUGE:,} pairs", figure, "<= 12x", growth <= 12)
    show("  peak memory", f"{huge.gigabytes:.2f} GB", "<= 4 GB", huge.gigabytes <= 4)


def check_tokeniser(annotation: Path) -> None:
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    from evaluator.formats.annotation import read_annotation
    from evaluator.text.preprocessing import visualgpt_text

    reports = [entry.report for part in read_annotation(annotation).values() for entry in part]
    stanford = PTBTokenizer().tokenize({n: [{"caption": text}] for n, text in enumerate(reports)})
    equal = sum([visualgpt_text(text)] == stanford[n] for n, text in enumerate(reports))
    figure = f"{equal:,} of {len(reports):,} reports"
    show("visualgpt equals the Stanford tokeniser", figure, "all", equal == len(reports))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--reports", type=Path)
    parser.add_argument("--peer", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        name, *files = options.peer
        print(json.dumps(PEERS[name](*files)))
        return
    if options.reports:
        check_tokeniser(options.reports)
    with tempfile.TemporaryDirectory() as folder:
        measure_speed(Path(folder), options.full)


if __name__ == "__main__":
    main()

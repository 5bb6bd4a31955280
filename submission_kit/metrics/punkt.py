"""NLTK's English sentence splitter, whose tables NLTK publishes apart from its code."""

from collections.abc import Callable
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.store.downloading import downloaded

PACKAGE = "punkt_tab"
REMEDY = f"Run `python -m nltk.downloader {PACKAGE}` elsewhere, and point NLTK_DATA at a copy."


def sentence_splitter() -> Callable[[str], list[str]]:
    """What `nltk.sent_tokenize` does. If NLTK lacks the tables, it downloads them to its folder."""
    import nltk
    from nltk.tokenize import PunktTokenizer

    def download() -> Path:
        nltk.download(PACKAGE, quiet=True, raise_on_error=True)
        return Path(str(nltk.data.find(f"tokenizers/{PACKAGE}/english/")))

    try:
        return PunktTokenizer("english").tokenize
    except LookupError:
        downloaded(f"NLTK's {PACKAGE}", download, REMEDY, retry=True)
        return PunktTokenizer("english").tokenize
    except (OSError, ValueError) as error:
        raise InputError(f"NLTK's {PACKAGE} is damaged ({error}). {REMEDY}") from error

"""Downloads that are tried again if the trouble may pass, and that fail with their cause."""

import os
import time
from collections.abc import Callable, Iterator
from http.client import responses
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.progress import note
from submission_kit.store.cache import content_key, section

PAUSES_SECONDS = (1, 4)
SECONDS_TO_REMEMBER_A_FAILURE = 3600
PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


class UnreachableWeights(InputError):
    """A declared file is neither on this machine nor to be downloaded."""


def downloaded(address: str, download: Callable[[], Path], remedy: str, *, retry: bool) -> Path:
    """What `download` returns. Without `retry`, an address that has just failed is left alone."""
    failure = section("files") / f"{content_key(address)}.failed"
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in {"1", "ON", "YES", "TRUE"}:
        cause = "HF_HUB_OFFLINE is set"
    elif not retry and _is_recent(failure):
        cause = f"it failed within the last hour: {failure.read_text('utf-8')}".removesuffix(": ")
    else:
        note(f"Downloading {address}")
        for pause in (*PAUSES_SECONDS, None):
            try:
                return download()
            except Exception as error:  # Each HTTP library has error types of its own.
                cause, may_pass = _diagnosis(error)
            if pause is None or not may_pass:
                break
            note(f"The download failed ({cause}). Trying again.")
            time.sleep(pause)
        failure.parent.mkdir(parents=True, exist_ok=True)
        failure.write_text(cause, "utf-8")
    raise UnreachableWeights(f"cannot download {address} ({cause}). {remedy}")


def _is_recent(failure: Path) -> bool:
    return (
        failure.exists() and time.time() - failure.stat().st_mtime < SECONDS_TO_REMEMBER_A_FAILURE
    )


def _diagnosis(error: BaseException) -> tuple[str, bool]:
    """The cause in words, and whether another attempt may succeed."""
    chain = list(_chain(error))
    for link in chain:
        if status := getattr(getattr(link, "response", None), "status_code", None):
            return f"HTTP {status} {responses.get(status, '')}".strip(), status in PASSING_STATUSES
    if "hash of downloaded file" in str(error):  # Pooch raises a plain ValueError.
        return "its checksum is not the published one", True
    root = chain[-1]
    broke_off = isinstance(root, TimeoutError | ConnectionResetError) or any(
        word in type(link).__name__ for link in chain for word in ("Timeout", "ProtocolError")
    )
    return str(root).strip().partition("\n")[0].rstrip(".") or type(root).__name__, broke_off


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__

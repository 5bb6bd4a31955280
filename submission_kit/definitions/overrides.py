"""Settings that are typed on the command line."""

import tomllib
from collections.abc import Sequence
from typing import Any

from evaluator.errors import InputError


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """Read `KEY=VALUE`, where the value is TOML. A bare word or path needs no quotes."""
    pairs = (split_assignment(text, "--set", "epochs=3") for text in assignments)
    return {key: parse_value(value) for key, value in pairs}


def split_assignment(assignment: str, option: str, example: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not (key and equals):
        raise InputError(f"{option} {assignment}: write KEY=VALUE, such as {example}.")
    return key, value


def parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        if text.startswith(("[", "{", '"', "'")):
            raise InputError(
                f"The value {text} is not TOML. "
                """Quote a list like this: --set 'members=["cp4","cp5"]'"""
            ) from error
        return text

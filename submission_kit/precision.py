"""The precisions that a run can ask for."""

from evaluator.errors import InputError

# Each with its policy for Keras. Only frozen encoders have an 8-bit form.
PRECISIONS = {"float32": "float32", "bfloat16": "mixed_bfloat16", "int8": "float32"}


def require_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise InputError(f"Unknown precision {precision!r}. Use {', '.join(PRECISIONS)}.")

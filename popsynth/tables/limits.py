"""How large a table may be."""

from popsynth.errors import InputError, Problem

LARGEST = 10**15
"""The largest weight, target, share or importance. Whole numbers up to it are exact as floats."""
MAX_SIZES = {"rows": 50_000_000, "columns": 16_384, "cells": 2_000_000_000, "bytes": 8 * 2**30}
MAX_IN_WORKBOOK = {"bytes": 2**31, "cells": 100_000_000}
"""The limit on cells is calamine's own."""


def check_size(file: str, **sizes: int) -> None:
    """Refuse a file that has more `rows`, `columns`, `cells` or unpacked `bytes` than allowed."""
    for unit, size in sizes.items():
        if size > MAX_SIZES[unit]:
            raise too_large(file, size, MAX_SIZES[unit], unit)


def too_large(file: str, size: int, most: int, unit: str) -> InputError:
    cause = f"It holds {size:,} {unit}, and the limit is {most:,}."
    return InputError(Problem(cause, "Keep only the part that the study needs.", file))

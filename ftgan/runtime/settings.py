"""Filling frozen dataclasses from TOML or JSON values."""

import dataclasses
import difflib
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from ftgan.errors import FtganError

T = TypeVar("T")


def override(settings: T, values: Mapping[str, Any]) -> T:
    """A copy of a dataclass with `values` put in. An unknown key or a value of the wrong type is an error."""
    current = vars(settings)
    changes = {}
    for key, value in values.items():
        if key not in current:
            close = difflib.get_close_matches(key, current, 1)
            hint = f"Did you mean '{close[0]}'?" if close else f"The settings are: {', '.join(current)}."
            raise FtganError(f"Unknown setting '{key}'. {hint}")
        kind = type(current[key])
        if dataclasses.is_dataclass(kind) and isinstance(value, Mapping):
            changes[key] = override(current[key], value)
        elif type(value) is not kind and (kind, type(value)) != (float, int):
            expected = "a table" if dataclasses.is_dataclass(kind) else f"of type {kind.__name__}"
            raise FtganError(f"Setting '{key}' must be {expected}, not {value!r}.")
        elif kind in (int, float) and not 0 <= value < math.inf:
            raise FtganError(f"Setting '{key}' must be zero or more, not {value!r}.")
        else:
            changes[key] = kind(value)
    return dataclasses.replace(settings, **changes)  # type: ignore[type-var]


def check_choice(key: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise FtganError(f"Setting '{key}' must be one of {', '.join(choices)}, not {value!r}.")

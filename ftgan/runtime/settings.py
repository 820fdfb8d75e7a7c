"""Filling frozen dataclasses from TOML or JSON values. Their annotations say what pydantic allows."""

import difflib
from collections.abc import Mapping
from dataclasses import asdict
from functools import reduce
from operator import getitem
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, to_json

from ftgan.errors import FtganError

T = TypeVar("T")

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
UnderOne = Annotated[float, Field(ge=0, lt=1)]


def with_values(settings: T, values: Mapping[str, Any]) -> T:
    """A copy of a dataclass with `values` put in. An unknown key, or a wrong type or range, is an error."""
    current = asdict(settings)  # type: ignore[call-overload]
    try:
        return TypeAdapter(type(settings)).validate_json(to_json(_merged(current, values)), strict=True, extra="forbid")
    except ValidationError as error:
        raise FtganError(_explain(error.errors()[0], current)) from None


def _merged(current: Any, new: Any) -> Any:
    if isinstance(current, Mapping) and isinstance(new, Mapping):
        return {**current, **{key: _merged(current.get(key), value) for key, value in new.items()}}
    return new


def _explain(error: ErrorDetails, current: Mapping[str, Any]) -> str:
    *tables, key = map(str, error["loc"])
    if error["type"] != "unexpected_keyword_argument":
        return f"Setting '{'.'.join([*tables, key])}' {error['msg'].removeprefix('Input ')}, not {error['input']!r}."
    known = reduce(getitem, tables, current)
    close = difflib.get_close_matches(key, known, 1)
    hint = f"Did you mean '{close[0]}'?" if close else f"The settings are: {', '.join(known)}."
    return f"Unknown setting '{key}'. {hint}"

"""Python values as JSON."""

import base64
import dataclasses
import datetime
import decimal
import enum
import json
import os
import uuid
from collections.abc import Callable, Collection, Mapping
from typing import Any


def _convert(value: Any) -> Any:
    """Spell a value in the same way in every process, and two values differently, or raise TypeError."""
    match value:
        case enum.Enum():
            return value.value
        case decimal.Decimal():
            # Rules compare numbers, so it is text only if a number would round it.
            return float(value) if decimal.Decimal(repr(float(value))) == value else str(value)
        case datetime.date() | datetime.time():
            return value.isoformat()
        case uuid.UUID() | os.PathLike() | datetime.timedelta():
            return str(value)
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case set() | frozenset():
            return sorted(value, key=exact)
        case Mapping():
            return dict(value)
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _convert_or_describe(value: Any) -> Any:
    try:
        return _convert(value)
    except TypeError:
        return repr(value)


exact = json.JSONEncoder(default=_convert, allow_nan=False, separators=(",", ":")).encode


def _lenient_encoder() -> Callable[[Any], str]:
    """JSONEncoder makes its C encoder anew for each value, which takes longer than encoding a small one."""
    make: Any = getattr(json.encoder, "c_make_encoder", None)
    try:
        encode = make(None, _convert_or_describe, json.encoder.encode_basestring, None, ":", ",", False, False, True)
    except TypeError:  # This Python has none, or another.
        return json.JSONEncoder(default=_convert_or_describe, ensure_ascii=False, separators=(",", ":")).encode
    return lambda value: "".join(encode(value, 0))


_lenient = _lenient_encoder()


def text_of(value: Any) -> str:
    """Return what a receipt commits to: a string as it is, and anything else as JSON if it can be."""
    try:
        text = value if isinstance(value, str) else _lenient(value)
    except (TypeError, ValueError, RecursionError):
        text = repr(value)
    # OTLP cannot carry half of a surrogate pair.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def redact(result: Any, keys: Collection[str]) -> Any:
    """Return a tool's result without the values of those keys. JSON text stays text."""
    wanted = {_folded(key) for key in keys}

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: "[REDACTED:PII]" if _folded(key) in wanted else clean(each) for key, each in value.items()}
        if isinstance(value, list):
            return [clean(each) for each in value]
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            try:
                return text_of(clean(json.loads(value)))
            except ValueError:
                return value
        return value

    return clean(json.loads(_lenient(result)))


def _folded(key: str) -> str:
    return "".join(filter(str.isalnum, key)).lower()

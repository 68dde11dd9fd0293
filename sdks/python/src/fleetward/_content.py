"""Any Python value as JSON that the plane can read."""

import dataclasses
import enum
import json
import math
from collections import deque
from collections.abc import Mapping, Set


def to_json(value: object) -> str:
    """Raises if the value cannot be written whole, as when it contains itself."""
    try:
        text = _encode(value)
    except (TypeError, ValueError):
        text = _encode(_tamed(value))
    return text if text.isascii() else without_surrogates(text)


def without_surrogates(text: str) -> str:
    """File names and half-decoded output have them, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def describe(error: object) -> object:
    if not isinstance(error, BaseException):
        return error
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return type(error).__name__


def _plain(value: object) -> object:
    """One step closer to JSON. Iterators are left unread: they are the caller's."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if isinstance(value, deque):
        return list(value)
    if isinstance(value, BaseException):
        return describe(value)
    if dataclasses.is_dataclass(type(value)):
        fields = dataclasses.fields(value)  # type: ignore[arg-type]
        return {field.name: getattr(value, field.name) for field in fields}
    # Pydantic models, then arrays, whose `str` leaves out the middle.
    for method in ("model_dump", "tolist"):
        if callable(convert := getattr(type(value), method, None)):
            return convert(value)
    return str(value)


def _tamed(value: object) -> object:
    """The slow way, for keys that are not strings and numbers that are not finite."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): _tamed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_tamed(item) for item in value]
    return _tamed(_plain(value))


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain
).encode

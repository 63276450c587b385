"""The values of properties and parameters, between Python and C."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from dive._errors import BadValueError
from dive._library import C, ffi, lib

#: What is read. It is a `bool`, `int`, `float`, `str`, `bytes`, `list` or `dict`, as written.
Value: TypeAlias = Any
#: What can be written.
ValueLike: TypeAlias = (
    "float | str | bytes | bytearray | memoryview | np.generic | np.ndarray[Any, Any]"
    " | Sequence[ValueLike] | Mapping[str, ValueLike]"
)

#: The library refuses less than this. It is here to end a list that holds itself.
_MAX_DEPTH = 64


def pack(value: object, into: C, keep: list[C], depth: int = 0) -> None:
    """Fills a `dive_value`, which is good for as long as `keep` lives."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    match value:
        case bool():
            into.kind, into.data.boolean = lib.DIVE_BOOL, value
        case int():
            into.kind, into.data.integer = lib.DIVE_INT, value
        case float():
            into.kind, into.data.number = lib.DIVE_FLOAT, value
        case str() | bytes() | bytearray() | memoryview():
            data = ffi.from_buffer(value.encode() if isinstance(value, str) else bytes(value))
            keep.append(data)
            into.kind = lib.DIVE_TEXT if isinstance(value, str) else lib.DIVE_BYTES
            into.len, into.data.text = len(data), data
        case Mapping():
            if not all(isinstance(key, str) for key in value):
                raise TypeError("the keys of a dict must be strings")
            items = _pack_all([part for pair in value.items() for part in pair], keep, depth)
            into.kind, into.len, into.data.items = lib.DIVE_MAP, len(value), items
        case Sequence():
            items = _pack_all(value, keep, depth)
            into.kind, into.len, into.data.items = lib.DIVE_LIST, len(value), items
        case _:
            raise TypeError(f"a world cannot hold a {type(value).__name__}")


def _pack_all(values: Sequence[object], keep: list[C], depth: int) -> C:
    if depth > _MAX_DEPTH:
        raise BadValueError("a value is nested too deeply", lib.DIVE_ERROR_TOO_DEEP)
    items = ffi.new("dive_value[]", len(values))
    keep.append(items)
    for value, item in zip(values, items, strict=True):
        pack(value, item, keep, depth + 1)
    return items


def unpack(value: C) -> Value:
    data, length = value.data, value.len
    match value.kind:
        case lib.DIVE_BOOL:
            return bool(data.boolean)
        case lib.DIVE_INT:
            return data.integer
        case lib.DIVE_FLOAT:
            return data.number
        case lib.DIVE_TEXT:
            return ffi.unpack(data.text, length).decode()
        case lib.DIVE_BYTES:
            return ffi.unpack(data.text, length) if length else b""
        case lib.DIVE_LIST:
            return [unpack(data.items[at]) for at in range(length)]
        case _:
            pairs = range(0, 2 * length, 2)
            return {unpack(data.items[at]): unpack(data.items[at + 1]) for at in pairs}

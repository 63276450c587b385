"""The C library, and Python's strings and seconds as it takes them."""

import math
from pathlib import Path
from typing import Any

from dive._declarations import ffi

__all__ = ["C", "c_string", "ffi", "lib", "microseconds", "py_string"]

#: A value or a function of C's.
C = Any

lib: C = ffi.dlopen(str(Path(__file__).with_name("libdive.bin")))


def c_string(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, and not {text!r}")
    # C would take what comes before it for the whole.
    if "\0" in text:
        raise ValueError(f"a name cannot hold a NUL: {text!r}")
    return text.encode()


def py_string(pointer: C) -> str:
    text: bytes = ffi.string(pointer)
    return text.decode()


def microseconds(seconds: float) -> int:
    if not 0 <= seconds < math.inf:
        raise ValueError(f"a time must be finite and not negative, and not {seconds}")
    return min(round(seconds * 1e6), 2**63)

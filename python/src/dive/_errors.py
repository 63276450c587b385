"""The library's results, as exceptions."""

from dive._library import C, ffi, lib, py_string


class Error(Exception):
    """A call failed. `code` is the `DIVE_ERROR_` constant of the C header."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class NotFoundError(Error, LookupError):
    """An entity, a property or a link is not there, or not in view."""


class BadValueError(Error, ValueError):
    """A name, a number, a value or a ticket was refused."""


class NotAllowedError(Error):
    """The entity is another's to write."""


class UnansweredError(Error):
    """Other peers did not answer in time."""


_KINDS = {
    getattr(lib, f"DIVE_ERROR_{name}"): kind
    for kind, names in [
        (NotFoundError, "NO_SUCH_ENTITY NO_SUCH_PROPERTY NO_SUCH_LINK"),
        (BadValueError, "RANGE NAME CYCLE NOT_FINITE ZERO_QUATERNION VALUE_TOO_LARGE TOO_DEEP"),
        (BadValueError, "MALFORMED_VALUE MESSAGE_TOO_LARGE URL TICKET CONFIG STREAM_FORMAT"),
        (NotAllowedError, "BUILT_IN NOT_OWNER HELD GUARDED"),
        (UnansweredError, "NOBODY_ANSWERED INCOMPLETE UNCONFIRMED NOT_STORED"),
    ]
    for name in names.split()
}


def check(result: int) -> None:
    if result:
        raise _KINDS.get(result, Error)(py_string(lib.dive_last_error()), result)


def get_text(function: C, *arguments: object) -> str:
    """The text that a function writes, if it takes no peer."""
    length = ffi.new("size_t *")
    check(function(*arguments, ffi.NULL, 0, length))
    text = ffi.new("char[]", length[0] + 1)
    check(function(*arguments, text, len(text), length))
    return py_string(text)

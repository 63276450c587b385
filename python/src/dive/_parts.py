"""An entity's properties, types and links, as Python's containers."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping, MutableSet
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dive._errors import NotFoundError
from dive._library import C, c_string, ffi, lib
from dive._values import Value, ValueLike, pack, unpack

if TYPE_CHECKING:
    from dive._entity import Entity


class _Part:
    def __init__(self, entity: Entity) -> None:
        self._entity = entity
        self._handle = entity.peer._handle


class Properties(_Part, MutableMapping[str, Value]):
    """A live `dict`. What it gives is a copy: to change a list, assign it again."""

    def __getitem__(self, key: str) -> Value:
        try:
            values, _ = self._handle.array(
                "dive_value[]", lib.dive_get_value, self._entity._id, c_string(key)
            )
        except NotFoundError as error:
            if error.code == lib.DIVE_ERROR_NO_SUCH_PROPERTY:
                raise KeyError(key) from None
            raise
        return unpack(values[0])

    def __setitem__(self, key: str, value: ValueLike) -> None:
        packed, keep = ffi.new("dive_value *"), list[C]()
        pack(value, packed, keep)
        self._entity._call(lib.dive_set_value, c_string(key), packed)

    def __delitem__(self, key: str) -> None:
        if not self._entity._get("dive_bool *", lib.dive_remove_property, c_string(key)):
            raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._handle.names(lib.dive_get_keys, self._entity._id))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


class Types(_Part, MutableSet[str]):
    """A live `set`."""

    def __contains__(self, name: object) -> bool:
        get = self._entity._get
        return isinstance(name, str) and bool(get("dive_bool *", lib.dive_has_type, c_string(name)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._handle.names(lib.dive_get_types, self._entity._id))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(set(self))

    @classmethod
    def _from_iterable(cls, names: Iterator[str]) -> set[str]:  # type: ignore[override]
        """Operators such as `|` give a plain set."""
        return set(names)

    def add(self, value: str) -> None:
        self._entity._call(lib.dive_add_type, c_string(value))

    def discard(self, value: str) -> None:
        self._entity._call(lib.dive_remove_type, c_string(value), ffi.NULL)


@dataclass(frozen=True, slots=True)
class Link:
    """A link as it was read. Its target is an entity, or the URL of one at another site."""

    id: int
    name: str
    target: Entity | str


class Links(_Part):
    """The links of an entity, in order. Names may repeat."""

    def __iter__(self) -> Iterator[Link]:
        with self._handle.turn():
            ids, count = self._ids()
            return iter([self._read(link) for link in ids[0:count]])

    def __len__(self) -> int:
        return self._ids()[1]

    def __repr__(self) -> str:
        return repr(list(self))

    def _ids(self) -> tuple[C, int]:
        return self._handle.array("uint64_t[]", lib.dive_get_links, self._entity._id, ffi.NULL)

    def _read(self, link: int) -> Link:
        name = self._handle.text(lib.dive_get_link_name, self._entity._id, link)
        url = self._handle.text(lib.dive_get_link_url, self._entity._id, link)
        return Link(link, name, url or self._entity._entity(lib.dive_get_link_target, link))

    def _write(self, function: C, *arguments: object, target: Entity | str) -> Link:
        if isinstance(target, str):
            aim = self._entity._id, c_string(target)
        else:
            aim = target._id, ffi.NULL
        with self._handle.turn():
            return self._read(self._entity._get("uint64_t *", function, *arguments, *aim))

    def add(self, name: str, target: Entity | str, index: int = 2**32 - 1) -> Link:
        """Adds a link, last or with `index` others before it."""
        return self._write(lib.dive_insert_link, index, c_string(name), target=target)

    def set(self, name: str, target: Entity | str) -> Link:
        """Leaves one link of this name. `position`, `orientation` and `scaling` take that value."""
        return self._write(lib.dive_set_link, c_string(name), target=target)

    def remove(self, link: Link) -> None:
        self._entity._call(lib.dive_unlink, link.id, ffi.NULL)

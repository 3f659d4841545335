"""`@frozen`: a frozen dataclass that is quick to define.

`@dataclass(frozen=True)` compiles six methods for each class, which took a fifth of a command's start. Here
only `__init__` is compiled, and the others are shared. It is mypy that refuses an assignment to a field.
"""

from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    # Without a docstring, `dataclass` works one out from the signature.
    cls.__doc__ = cls.__doc__ or cls.__name__
    for name, method in (("__eq__", _equals), ("__hash__", _hash), ("__repr__", _repr)):
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return dataclass(cls, eq=False, repr=False)


@cache
def _key_of(cls: Any) -> "attrgetter[Any]":
    return attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))


def _equals(self: Any, other: Any) -> Any:
    if other.__class__ is not self.__class__:
        return NotImplemented
    key = _key_of(self.__class__)
    return key(self) == key(other)


def _hash(self: Any) -> int:
    return hash(_key_of(self.__class__)(self))


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"

"""Between JSON values and annotated classes: NamedTuples, dataclasses and TypedDicts."""

import dataclasses
from types import NoneType, UnionType
from typing import Any, Literal, NotRequired, Union, get_args, get_origin, is_typeddict

from mcpctl.formats.jsonc import KeyPath


class ShapeError(Exception):
    def __init__(self, at: KeyPath, problem: str = "has a wrong value") -> None:
        super().__init__(f'"{".".join(map(str, at))}" {problem}' if at else "it is not one object")
        self.at = at


def decode(kind: Any, value: Any, at: KeyPath = ()) -> Any:
    """`value` as an instance of the annotation `kind`. Raises ShapeError, with the place, if it is none."""
    if kind is Any or type(value) is kind or (kind is float and type(value) is int):
        return value
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Literal and value in inner:
        return value
    if origin in (Union, UnionType):
        if type(value) in inner:
            return value
        return decode(next(each for each in inner if each is not NoneType), value, at)
    if origin is NotRequired:
        return decode(inner[0], value, at)
    if isinstance(value, list):
        if origin in (list, set) or (origin is tuple and inner[-1] is ...):
            return origin(decode(inner[0], item, (*at, index)) for index, item in enumerate(value))
        if origin is tuple and len(value) == len(inner):
            return tuple(decode(each, value[index], (*at, index)) for index, each in enumerate(inner))
    if isinstance(value, dict):
        if origin is dict:
            return {key: decode(inner[1], item, (*at, key)) for key, item in value.items()}
        if origin is None and hasattr(kind, "__annotations__"):
            return _decode_fields(kind, value, at)
    raise ShapeError(at)


def _decode_fields(kind: Any, value: dict[str, Any], at: KeyPath) -> Any:
    fields = {}
    for name, annotation in kind.__annotations__.items():
        if name in value:
            fields[name] = decode(annotation, value[name], (*at, name))
        elif not _has_default(kind, name):
            raise ShapeError((*at, name), "is missing")
    return value | fields if is_typeddict(kind) else kind(**fields)


def _has_default(kind: Any, name: str) -> bool:
    if is_typeddict(kind):
        return name in kind.__optional_keys__
    if dataclasses.is_dataclass(kind):
        field = next(field for field in dataclasses.fields(kind) if field.name == name)
        return (field.default, field.default_factory) != (dataclasses.MISSING, dataclasses.MISSING)
    return name in kind._field_defaults


def encode(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [encode(item) for item in (sorted(value) if isinstance(value, set) else value)]
    return value

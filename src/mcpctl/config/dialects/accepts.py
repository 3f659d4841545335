"""The terms in which a dialect says what its client accepts. Import is more lenient than any of them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any

from mcpctl.base.frozen import frozen


@frozen
class Kind:
    """What a value must be. The description follows "must be"."""

    description: str
    fits: Callable[[Any], bool]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _all_strings(values: Any) -> bool:
    return all(isinstance(value, str) for value in values)


STRING = Kind("a string", lambda value: isinstance(value, str))
FILLED = Kind("a string that is not empty", lambda value: isinstance(value, str) and value != "")
URL = Kind("a URL", lambda value: isinstance(value, str) and bool(re.match(r"\s*[A-Za-z][\w+.-]*:", value)))
STRINGS = Kind("a list of strings", lambda value: isinstance(value, list) and _all_strings(value))
STRING_VALUES = Kind(
    "an object whose values are strings, in quotes",
    lambda value: isinstance(value, dict) and _all_strings(value.values()),
)
LIST = Kind("a list", lambda value: isinstance(value, list))
OBJECT = Kind("an object", lambda value: isinstance(value, dict))
BOOLEAN = Kind("true or false", lambda value: isinstance(value, bool))
NUMBER = Kind("a number", is_number)
NOT_NEGATIVE = Kind("a number, 0 or more", lambda value: is_number(value) and value >= 0)
COUNT = Kind("a whole number above 0", lambda value: is_number(value) and value > 0 and value % 1 == 0)
ABSENT = Kind("left out of this kind of server", lambda _value: False)


@frozen
class Shape:
    """One form that an entry may have. A dot in a key means nesting. Keys that are not named are ignored."""

    required: str
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    # The values of the type key, with None for leaving it out. Empty if the client takes any.
    types: tuple[str | None, ...] = ()
    type_key: str = "type"


@frozen
class Accepts:
    """The defaults accept everything, so nothing is held against a file that is not known to fail."""

    comments: bool = True
    trailing_commas: bool = True
    bom: bool = True
    # An entry has to fit one of these, if there are any.
    shapes: tuple[Shape, ...] = ()
    # A pattern that a server's name has to match.
    name: str | None = None
    # Whether an entry that fits none costs the whole file, and not only itself.
    all_or_nothing: bool = False
    # An entry with this boolean key is taken for a mere switch if it fits no shape, so the file still loads.
    switch_key: str | None = None
    # Which of `disabled: true` and `enabled: false` it is known to ignore, and so start the server.
    ignored_switches: tuple[str, ...] = ()
    # A folder that marks the file beside it as a plugin's, which needs no root key.
    plugin_folder: str | None = None
    # A pattern for the paths of a sister product, such as an editor, of which none of this is known.
    not_for: str | None = None
    # Whether all this was seen by running the client, and not only read.
    was_run: bool = False

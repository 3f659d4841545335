"""Importing Typer without the modules that only `typer.launch` and its own completion use."""

import importlib
import sys
from types import ModuleType
from typing import Any

# With what they import in turn, these are a quarter of Typer's import.
_PUT_OFF = ("subprocess", "shellingham")


class _Later(ModuleType):
    """Stands for a module, and imports it once it is used."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


def load() -> None:
    stand_ins = {name: _Later(name) for name in _PUT_OFF if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        import typer  # noqa: F401
    finally:
        for name, stand_in in stand_ins.items():
            if sys.modules.get(name) is stand_in:
                del sys.modules[name]

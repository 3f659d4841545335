"""Importing Typer without the modules that it needs only for help, errors and features that we lack."""

import importlib
import sys
from types import ModuleType
from typing import Any

# With what they import in turn, these are a third of Typer's import. Each has the functions it takes by name.
_PUT_OFF = {
    "subprocess": (),
    "shellingham": (),
    "shutil": ("get_terminal_size",),
    "difflib": ("get_close_matches",),
}


class _Later(ModuleType):
    """Stands for a module, and imports it once it is used."""

    def __getattr__(self, name: str) -> Any:
        if name == "__path__":  # `from … import …` asks whether it is a package
            raise AttributeError(name)
        if name in _PUT_OFF[self.__name__]:
            return lambda *args, **options: self._real(name)(*args, **options)
        return self._real(name)

    def _real(self, name: str) -> Any:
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

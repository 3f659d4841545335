"""Importing a library without the slow modules that it needs only now and then."""

import importlib
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any


class _Later(ModuleType):
    """Stands for a module, and imports it once it is used."""

    def __init__(self, name: str, functions: Sequence[str]) -> None:
        super().__init__(name)
        vars(self).update({each: self._caller(each) for each in functions})

    def _caller(self, function: str) -> Any:
        return lambda *args, **options: self.__getattr__(function)(*args, **options)

    def __getattr__(self, name: str) -> Any:
        if name == "__path__":  # `from … import …` asks whether it is a package
            raise AttributeError(name)
        self.step_aside()
        return getattr(importlib.import_module(self.__name__), name)

    def step_aside(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def load(library: str, **put_off: Sequence[str]) -> None:
    """`put_off` has those modules, each with the functions that the library imports from it by name."""
    stand_ins = {name: _Later(name, each) for name, each in put_off.items() if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        __import__(library)  # unlike `import_module`, this shows in `-X importtime`
    finally:
        for stand_in in stand_ins.values():
            stand_in.step_aside()

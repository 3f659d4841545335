"""Importing the SDK, which costs more than a second, as cheaply as it can be done."""

import gc
import importlib
import os
from functools import cache


@cache
def load() -> None:
    # The import makes a great many objects and no garbage, so collecting during or after it is wasted.
    gc.disable()
    # Otherwise pydantic reads the metadata of every installed package, looking for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        importlib.import_module("mcp")
    finally:
        gc.freeze()
        gc.enable()
